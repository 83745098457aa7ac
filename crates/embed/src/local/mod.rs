//! Runs a sentence-transformers model of the BERT family on the CPU.

mod files;

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{self, BertModel};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokenizers::{Tokenizer, TruncationParams};

use self::files::ModelFiles;
use crate::EmbedError;
use crate::error::Cause;

/// A model that is loaded when it is first needed. A load that fails is tried again.
pub(crate) struct LazyModel {
    name: String,
    model: Mutex<Option<Arc<LocalModel>>>,
}

struct LocalModel {
    bert: BertModel,
    tokenizer: Tokenizer,
    pooling: Pooling,
}

#[derive(Deserialize)]
struct ModelFamily {
    model_type: String,
}

#[derive(Deserialize)]
struct SentenceConfig {
    max_seq_length: usize,
}

#[derive(Deserialize)]
struct Pooling {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

impl LazyModel {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), model: Mutex::default() }
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>, EmbedError> {
        let vector = self.model().and_then(|model| model.run(text));
        vector.map_err(|cause| EmbedError::Model { model: self.name.clone(), cause })
    }

    fn model(&self) -> Result<Arc<LocalModel>, Cause> {
        let mut slot = self.model.lock().unwrap_or_else(PoisonError::into_inner);
        let model = slot.take().map_or_else(|| LocalModel::load(&self.name).map(Arc::new), Ok)?;
        Ok(Arc::clone(slot.insert(model)))
    }
}

impl LocalModel {
    fn load(name: &str) -> Result<Self, Cause> {
        let files = ModelFiles::of(name)?;
        // The small files come first, so that the wrong kind of model costs no long download.
        let ModelFamily { model_type } = json(&files, "config.json")?;
        if model_type != "bert" {
            let problem = format!("it is of type {model_type:?}, and only \"bert\" runs locally");
            return Err(format!("{problem}; serve it from an endpoint instead").into());
        }
        let config: bert::Config = json(&files, "config.json")?;
        let SentenceConfig { max_seq_length } = json(&files, "sentence_bert_config.json")?;
        let pooling: Pooling = json(&files, "1_Pooling/config.json")?;
        if pooling.pooling_mode_cls_token == pooling.pooling_mode_mean_tokens {
            return Err("only pooling by the mean or by the first token runs locally".into());
        }
        let max_length = max_seq_length.min(config.max_position_embeddings);
        if config.num_attention_heads == 0 || max_length < 3 {
            return Err("its configuration leaves it no attention head or no room for text".into());
        }
        let mut tokenizer = Tokenizer::from_bytes(files.read("tokenizer.json")?)
            .map_err(|error| format!("tokenizer.json: {error}"))?;
        let truncation = TruncationParams { max_length, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation))?;
        let weights = files.read("model.safetensors")?;
        let bert = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)
            .and_then(|weights| BertModel::load(weights, &config))
            .map_err(|error| format!("model.safetensors: {error}"))?;
        Ok(Self { bert, tokenizer, pooling })
    }

    fn run(&self, text: &str) -> Result<Vec<f32>, Cause> {
        let ids = Tensor::new(self.tokenizer.encode(text, true)?.get_ids(), &Device::Cpu)?;
        let ids = ids.unsqueeze(0)?;
        let tokens = self.bert.forward(&ids, &ids.zeros_like()?, None)?.squeeze(0)?;
        let pooled =
            if self.pooling.pooling_mode_cls_token { tokens.get(0) } else { tokens.mean(0) };
        Ok(pooled?.to_vec1()?)
    }
}

fn json<T: DeserializeOwned>(files: &ModelFiles, file: &str) -> Result<T, Cause> {
    Ok(serde_json::from_slice(&files.read(file)?).map_err(|error| format!("{file}: {error}"))?)
}
