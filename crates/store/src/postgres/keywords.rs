//! libpq's connection keywords: from the URL, then a service file, then the environment.
//!
//! Any value may be a password in the wrong place, so no error quotes one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::settings;

/// Each keyword that is known, with its variable if it has one.
const KNOWN: &[(&str, &str)] = &[
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", "PGCLIENTENCODING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("fallback_application_name", ""),
    ("gssdelegation", "PGGSSDELEGATION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("gsslib", "PGGSSLIB"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_count", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_retries", ""),
    ("krbsrvname", "PGKRBSRVNAME"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("service", "PGSERVICE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcompression", "PGSSLCOMPRESSION"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

#[derive(Default)]
pub(super) struct Keywords(BTreeMap<&'static str, String>);

impl Keywords {
    /// `url` is what follows the scheme's `//`.
    pub(super) fn of(url: &str) -> Result<Self, String> {
        let mut keywords = Self::of_url(url)?;
        // Whoever names roots for this very server does not mean plain text.
        if keywords.get("sslrootcert").is_some() {
            keywords.set("requiressl", "1")?;
        }
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(name) = keywords.take("service").or_else(|| variable("PGSERVICE")) {
            keywords.fall_back_on(Self::of_service(&name)?);
        }
        let named = KNOWN.iter().copied().filter(|(_, name)| !name.is_empty());
        let set = named.filter_map(|(keyword, name)| Some((keyword, variable(name)?)));
        keywords.fall_back_on(Self(set.collect()));
        Ok(keywords)
    }

    fn of_url(url: &str) -> Result<Self, String> {
        let before_query = url.split('?').next().unwrap_or_default();
        if before_query.matches('@').count() > 1 {
            return Err("write an `@` in a user's name or password as %40".into());
        }
        // A password may have a `?` in it, and an option's value an `@`.
        let at = url.find('@').filter(|&at| at < before_query.len() || !before_query.contains('/'));
        let (login, rest) = at.map_or(("", url), |at| (&url[..at], &url[at + 1..]));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));

        let mut keywords = Self::default();
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports)];
        let parts = parts.into_iter().chain([("dbname", database)]);
        let options = query.split('&').map(|option| option.split_once('=').unwrap_or((option, "")));
        for (name, value) in parts.filter(|(_, it)| !it.trim_matches(',').is_empty()).chain(options)
        {
            let value = percent_decode_str(value).decode_utf8();
            keywords.set(name, &value.map_err(|_| "it has an escape that is not UTF-8")?)?;
        }
        Ok(keywords)
    }

    fn of_service(name: &str) -> Result<Self, String> {
        let variable = |name| leeway_http::variable(name).map(PathBuf::from);
        let own =
            variable("PGSERVICEFILE").or_else(|| in_home(".pg_service.conf", ".pg_service.conf"));
        let system = variable("PGSYSCONFDIR").map(|folder| folder.join("pg_service.conf"));
        for file in own.into_iter().chain(system) {
            if let Some(section) = settings::ini(&file)?.section(Some(name)) {
                let mut keywords = Self::default();
                section.iter().try_for_each(|(name, value)| keywords.set(name, value))?;
                return Ok(keywords);
            }
        }
        Err("its `service`, or PGSERVICE, is in no service file".into())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let (name, value) = match (name, value) {
            ("", "") => return Ok(()),
            // JDBC's way, which libpq takes too.
            ("ssl", "true") => ("sslmode", "require"),
            other => other,
        };
        let Some((keyword, _)) = KNOWN.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)) else {
            let is_a_word = name.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
            let name = if is_a_word && !value.is_empty() { name } else { "…" };
            return Err(format!("it has an option that Leeway does not know, `{name}`"));
        };
        self.0.extend((!value.is_empty()).then(|| (*keyword, value.into())));
        Ok(())
    }

    fn fall_back_on(&mut self, mut other: Self) {
        other.0.append(&mut self.0);
        *self = other;
    }

    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str)
    }

    pub(super) fn take(&mut self, keyword: &str) -> Option<String> {
        self.0.remove(keyword)
    }

    /// Takes a keyword that has one of the `choices`, in any letter case.
    pub(super) fn choose(
        &mut self,
        keyword: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let Some(value) = self.take(keyword) else { return Ok(None) };
        let chosen = choices.iter().find(|it| it.eq_ignore_ascii_case(value.trim()));
        let unfit = || format!("{} is one of {}", named(keyword), choices.join(", "));
        chosen.map(|it| Some(*it)).ok_or_else(unfit)
    }
}

/// A keyword for an error, with the variable that may have set it.
pub(super) fn named(keyword: &str) -> String {
    match KNOWN.iter().find(|(it, variable)| *it == keyword && !variable.is_empty()) {
        Some((_, variable)) => format!("{variable} or `{keyword}`"),
        None => format!("`{keyword}`"),
    }
}

/// One of libpq's files of the user, which Windows keeps in another folder.
pub(super) fn in_home(on_unix: &str, on_windows: &str) -> Option<PathBuf> {
    match cfg!(windows) {
        true => Some(dirs::config_dir()?.join("postgresql").join(on_windows)),
        false => Some(dirs::home_dir()?.join(on_unix)),
    }
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}
