//! Signs in what is said.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use leeway_core::loops::{Chant, Detector, Embedder, Kind, Speaker};
use serde_json::json;

use crate::agent::{Agent, source, word};

fn dither(agent: &mut Agent, thoughts: impl Fn(usize) -> String) {
    for n in 0..8 {
        agent.thinking(&thoughts(n)).shell(&format!("echo {}", word(n)), &word(n));
    }
}

#[test]
fn one_thought_again_and_again_in_any_script() {
    for thought in [
        "I will write the migration now.",
        "我现在就来写这个迁移文件。",
        "Сейчас я напишу миграцию.",
    ] {
        let mut agent = Agent::default();
        dither(&mut agent, |_| thought.into());
        agent.assert_caught(Kind::RepeatedThought, 6);
    }
}

#[test]
fn different_thoughts_that_share_one_latin_word_are_different() {
    let thoughts = [
        "读取JSON配置",
        "验证JSON格式",
        "删除JSON缓存",
        "发送JSON请求",
        "打印JSON结果",
        "合并JSON数据",
        "压缩JSON文件",
        "修改JSON字段",
    ];
    let mut agent = Agent::default();
    dither(&mut agent, |n| thoughts[n].into());
    agent.assert_left_alone();
}

#[test]
fn an_embedder_judges_meaning_and_sees_each_thought_once() {
    struct AllAlike(AtomicUsize);
    impl Embedder for AllAlike {
        fn embed(&self, _: &str) -> Option<Vec<f32>> {
            self.0.fetch_add(1, Ordering::Relaxed);
            Some(vec![0.6, 0.8])
        }
    }
    let embedder = Arc::new(AllAlike(AtomicUsize::new(0)));
    let mut agent = Agent::default();
    agent.detector = Detector::default().with_embedder(embedder.clone());
    dither(&mut agent, |n| word(n + 100));
    agent.assert_caught(Kind::RepeatedThought, 6);
    assert_eq!(embedder.0.load(Ordering::Relaxed), 8);
}

#[test]
fn the_same_admission_after_every_attempt_though_results_look_new() {
    let mut agent = Agent::default();
    for n in 0..8 {
        agent.thinking("We still have the issue. Let's try one more approach.");
        agent.edit("a.py", &word(n), &word(n + 1));
        agent.shell("python reproduce.py", &source(n));
    }
    agent.assert_caught(Kind::RepeatedThought, 12);
}

#[test]
fn agents_that_only_acknowledge_each_other() {
    let mut agent = Agent::default();
    for _ in 0..8 {
        agent.say("Thanks, standing by.");
        agent.hear(Speaker::Agent, "Noted, standing by too.");
    }
    agent.assert_caught(Kind::Echo, 6);
}

#[test]
fn agents_that_discuss_are_left_alone() {
    let mut agent = Agent::default();
    let point = |n: usize| (0..6).map(|k| word(6 * n + k) + " and the ").collect::<String>();
    for n in 0..30 {
        agent.say(&format!("I think that we should consider {}", point(2 * n)));
        agent
            .hear(Speaker::Agent, &format!("I think that we should consider {}", point(2 * n + 1)));
    }
    agent.assert_left_alone();
}

#[test]
fn a_reply_that_chants() {
    let mut agent = Agent::default();
    agent.say(&"Wait, let me think about this again. I should check the file first. ".repeat(40));
    agent.assert_caught(Kind::Chanting, 1);

    let mut agent = Agent::with(json!({"chanting": false}));
    agent.say(&"Wait, let me think about this again. ".repeat(80));
    agent.assert_left_alone();
}

#[test]
fn tables_lists_and_code_are_not_chanting() {
    let code = format!("```\n{}```\n", "print the same thing here.\n".repeat(200));
    for text in
        ["| unknown | none | none |\n".repeat(200), "- Not started yet.\n".repeat(200), code]
    {
        assert_eq!(Chant::default().push(&text), None);
    }
}
