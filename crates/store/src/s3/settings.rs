//! AWS's credentials, region and endpoint: from the URL, then the variables, then the profile.

use std::collections::HashMap;
use std::path::PathBuf;

use ini::Ini;
use leeway_http::variable;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};

use super::address::Url;
use crate::settings;

/// What a profile has if its credentials come from a program or another service.
const INDIRECT: [&str; 5] =
    ["credential_process", "login_session", "role_arn", "sso_session", "sso_start_url"];

/// The variables that give a workload credentials of its own.
const WORKLOAD: [&str; 3] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
];

pub(super) fn builder(url: &Url) -> Result<AmazonS3Builder, String> {
    let option = |name| url.options.get(name).cloned();
    let named = option("profile").or_else(|| variable("AWS_PROFILE"));
    let profile = profile(named.as_deref())?;
    let in_profile = |name: &str| profile.get(name).cloned();

    // An empty variable is an unset one, as in AWS's own tools.
    let mut builder = AmazonS3Builder::new();
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let setting = name.to_ascii_lowercase().parse().ok().filter(|_| name.starts_with("AWS_"));
        match (setting, variable(&name)) {
            (Some(Setting::AccessKeyId | Setting::SecretAccessKey | Setting::Token), _) => {}
            (Some(setting), Some(value)) => builder = builder.with_config(setting, value),
            _ => {}
        }
    }

    let region = option("region").or_else(|| variable("AWS_REGION"));
    let region = region.or_else(|| variable("AWS_DEFAULT_REGION")).or_else(|| in_profile("region"));
    let endpoint = option("endpoint").or_else(|| variable("AWS_ENDPOINT_URL_S3"));
    let endpoint = endpoint.or_else(|| variable("AWS_ENDPOINT_URL"));
    let endpoint = endpoint.or_else(|| in_profile("endpoint_url"));
    if endpoint.as_ref().is_some_and(|it| leeway_http::address(it, "").is_none()) {
        return Err("its endpoint is not a URL that begins with http:// or https://".into());
    }
    let mut chosen = vec![
        (Setting::Region, region),
        (Setting::S3Endpoint, endpoint),
        (Setting::MetadataEndpoint, variable("AWS_EC2_METADATA_SERVICE_ENDPOINT")),
    ];

    let key_from = |source: &dyn Fn(&str) -> Option<String>| {
        let id = source("aws_access_key_id")?;
        Some([Some(id), source("aws_secret_access_key"), source("aws_session_token")])
    };
    // A profile that the URL names is meant for this store alone.
    let of_variables = || key_from(&|name| variable(&name.to_ascii_uppercase()));
    let key = url.key.clone().map(|(id, secret)| [Some(id), Some(secret), None]);
    let key = key.or_else(|| of_variables().filter(|_| option("profile").is_none()));
    match key.or_else(|| key_from(&in_profile)) {
        Some(key) => {
            let settings = [Setting::AccessKeyId, Setting::SecretAccessKey, Setting::Token];
            chosen.extend(settings.into_iter().zip(key));
        }
        None if WORKLOAD.iter().any(|name| variable(name).is_some()) => {}
        None if INDIRECT.iter().any(|name| profile.contains_key(*name)) => {
            return Err(
                "its AWS profile has no key of its own, and Leeway runs no sign-in for one; \
                        export what `aws configure export-credentials --format env` prints"
                    .into(),
            );
        }
        None if variable("AWS_EC2_METADATA_DISABLED")
            .is_some_and(|it| it.eq_ignore_ascii_case("true")) =>
        {
            return Err(NO_CREDENTIALS.into());
        }
        None => {}
    }
    let chosen = chosen.into_iter().filter_map(|(setting, value)| Some((setting, value?)));
    Ok(chosen.fold(builder, |builder, (setting, value)| builder.with_config(setting, value)))
}

pub(super) const NO_CREDENTIALS: &str = "no AWS credentials were found; set AWS_ACCESS_KEY_ID and \
                                         AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";

/// A profile's settings from both of AWS's files. Only one that is `named` must be there.
fn profile(named: Option<&str>) -> Result<HashMap<String, String>, String> {
    let name = named.unwrap_or("default");
    let file = |variable_name, default| {
        let in_home = || Some(dirs::home_dir()?.join(".aws").join(default));
        let path = variable(variable_name).map(PathBuf::from).or_else(in_home);
        path.map_or_else(|| Ok(Ini::new()), |path| settings::ini(&path))
    };
    let config = file("AWS_CONFIG_FILE", "config")?;
    let credentials = file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?;
    let sections = [
        config.section(Some(name)).filter(|_| name == "default"),
        config.section(Some(format!("profile {name}"))),
        credentials.section(Some(name)),
    ];
    if named.is_some_and(|name| name != "default") && sections.iter().all(Option::is_none) {
        return Err(format!("AWS's config and credentials files have no profile {name:?}"));
    }
    let settings = sections.into_iter().flatten().flat_map(|section| section.iter());
    Ok(settings.map(|(name, value)| (name.to_ascii_lowercase(), value.to_owned())).collect())
}
