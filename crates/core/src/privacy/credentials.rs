//! Finding keys, tokens and passwords in any text.
//!
//! The `leakguard` crate knows the shapes of well-known services' keys. Any other is known by the name
//! that stands before it. No regular expression is compiled, since a hook lives for one event.

use std::ops::Range;

use leakguard::{Kind, Redactor};
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use super::placeholder::{PlaceholderKey, quoted, unquoted};
use super::values::{Values, is_a_name};
use crate::effects::{Call, Received};
use crate::json::{Arguments, ArgumentsError, Json, scalars, spliced, with_parts};
use crate::ledger::Outcome;

fn shapes() -> &'static Redactor {
    static SHAPES: OnceBox<Redactor> = OnceBox::new();
    SHAPES.get_or_init(|| {
        Box::new(Redactor::only(&[
            Kind::AwsAccessKey,
            Kind::AzureConnectionString,
            Kind::DiscordToken,
            Kind::GitHubToken,
            Kind::GoogleApiKey,
            Kind::Jwt,
            Kind::OpenAiKey,
            Kind::PrivateKey,
            Kind::SlackToken,
            Kind::StripeKey,
            Kind::TelegramToken,
            Kind::UrlCredentials,
        ]))
    })
}

/// How keys begin that it does not know, or knows only at their usual length.
const PREFIXES: [&str; 19] = [
    "sk-",
    "sk_live_",
    "rk_live_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "npm_",
    "pypi-",
    "hf_",
    "SG.",
    "dop_v1_",
    "hvs.",
    "AKIA",
    "AIza",
    "eyJ",
];
const SHORTEST_KEY: usize = 20;

/// How the name of a secret ends.
const NAMES: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "_pass",
    "_pwd",
    "secret",
    "token",
    "key",
    "credentials",
    "_dsn",
    "authorization",
    "cookie",
];
/// A word between `Authorization:` and the secret.
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];

/// `text`, with `[secret]` in the place of each credential.
pub fn mask_credentials(text: &str) -> String {
    Credentials::default().masked(text)
}

/// Finds the credentials in one call and in its outcome.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Credentials {
    /// Whether the call is about a `.env` file, all of whose values are taken for secrets.
    is_about_env: bool,
}

impl Credentials {
    /// For the call with these arguments, in JSON.
    pub fn of(arguments: &str) -> Self {
        let is_a_file = |(at, _)| {
            !arguments[..at].ends_with("process") && !arguments[at + 4..].starts_with("iron")
        };
        Self { is_about_env: arguments.match_indices(".env").any(is_a_file) }
    }

    /// Whether all of `value` is one, by the `name` of its member.
    pub(crate) fn is_one(name: &str, value: &str) -> bool {
        names_a_secret(name) && is_secret(name, value)
    }

    /// `text`, with `[secret]` in the place of each.
    pub fn masked(self, text: &str) -> String {
        self.hide(text, &mut |_| "[secret]".into()).unwrap_or_else(|| text.into())
    }

    /// `call`, with a placeholder for each, and their values added to `values`. Nothing if it has none.
    ///
    /// The arguments that `is_spared` accepts stay as they are. `key` is asked for only if it is needed.
    pub fn hide_in_call(
        self,
        key: &impl Fn() -> PlaceholderKey,
        call: &Call,
        is_spared: impl Fn(&str) -> bool,
        values: &mut Values,
    ) -> Result<Option<Call>, ArgumentsError> {
        let mut replace = |secret: &str| values.hide_text(&key(), secret);
        let mut hide = |arguments: &Arguments| {
            let changed = with_parts(arguments.json().text(), |name, value| {
                let name = name.unwrap_or_default();
                if is_spared(name) { None } else { self.hide_in_json(name, value, &mut replace) }
            });
            changed.map(|text| Arguments::from_text(&text)).transpose()
        };
        let Some(arguments) = hide(&call.arguments)? else { return Ok(None) };
        let mut received: Option<Received> = call.received.clone();
        if let Some(received) = &mut received
            && let Some(values) = hide(&received.values)?
        {
            received.values = values;
        }
        Ok(Some(Call { arguments, received, ..call.clone() }))
    }

    /// `outcome`, with a placeholder for each.
    pub fn hide_in_outcome(self, key: &impl Fn() -> PlaceholderKey, outcome: Outcome) -> Outcome {
        let mut replace = |secret: &str| key().of_text(secret);
        let Outcome::Done(result) = &outcome else {
            return outcome
                .reworded(|why| self.hide(why, &mut replace).unwrap_or_else(|| why.into()));
        };
        let masked = self.hide_in_json("", result.text(), &mut replace);
        masked.and_then(|text| Json::from_text(&text).ok()).map_or(outcome, Outcome::Done)
    }

    /// `name` is that of the member whose value `json` is.
    fn hide_in_json(
        self,
        name: &str,
        json: &str,
        replace: &mut impl FnMut(&str) -> String,
    ) -> Option<String> {
        let mut name = name.to_owned();
        let changes = scalars(json).filter_map(|place| {
            let text = unquoted(&json[place.clone()]);
            if is_a_name(json, &place) {
                name = text;
                return None;
            }
            let name = std::mem::take(&mut name);
            let is_whole = Self::is_one(&name, &text);
            let new = if is_whole { Some(replace(&text)) } else { self.hide(&text, replace) };
            new.filter(|_| json[place.clone()].starts_with('"')).map(|new| (place, quoted(&new)))
        });
        spliced(json, changes)
    }

    fn hide(self, text: &str, replace: &mut impl FnMut(&str) -> String) -> Option<String> {
        let mut found = self.named(text);
        // Every shape has a long word, an address or a block's heading.
        let long_words =
            Vec::from_iter(words(text, "-_.").filter(|word| word.len() >= SHORTEST_KEY));
        if !long_words.is_empty() || text.contains("://") || text.contains("-----") {
            // leakguard 1.0.0 panics on a text that ends with this.
            let text = text.trim_end_matches("://");
            found.extend(shapes().find(text).iter().map(|it| it.start..it.end));
        }
        found.extend(long_words.into_iter().filter(|word| {
            let word = &text[word.clone()];
            word.contains(|c: char| c.is_ascii_digit())
                && PREFIXES.iter().any(|it| word.starts_with(it))
        }));
        found.retain(|place| !text[place.clone()].contains("[redacted"));
        found.sort_by_key(|place| place.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        spliced(text, found.into_iter().map(|place| (place.clone(), replace(&text[place]))))
    }

    /// The values in `API_KEY=X`, `"password": "X"`, `--token X`, `Bearer X` and `-u name:X`.
    fn named(self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut read = 0;
        for place in words(text, "-_") {
            if place.start < read {
                continue;
            }
            let name = &text[place.clone()];
            let rest = &text[place.end..];
            let is_a_setting = self.is_about_env && is_a_variable(name) && rest.starts_with('=');
            let is_a_login = matches!(name, "-u" | "--user");
            let is_a_scheme = name.eq_ignore_ascii_case("bearer");
            if !(is_a_setting || is_a_login || is_a_scheme || names_a_secret(name)) {
                continue;
            }
            let follows_a_space = name.starts_with('-') || is_a_scheme;
            let Some(value) = value_after(text, place.end, follows_a_space) else { continue };
            let given = &text[value.clone()];
            read = value.end;
            if is_a_login {
                let password = given.split_once(':').map(|it| it.1).filter(|it| is_secret("", it));
                found.extend(password.map(|it| value.end - it.len()..value.end));
            } else if is_secret(name, given) || (is_a_setting && given.len() >= 4) {
                found.push(value);
            }
        }
        found
    }
}

/// Where the runs of letters, digits and `also` lie.
fn words<'a>(text: &'a str, also: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let belongs = |byte: &u8| byte.is_ascii_alphanumeric() || also.as_bytes().contains(byte);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text.as_bytes()[end..].iter().position(belongs)?;
        end = start + text.as_bytes()[start..].iter().take_while(|it| belongs(it)).count();
        Some(start..end)
    })
}

fn value_after(text: &str, end: usize, follows_a_space: bool) -> Option<Range<usize>> {
    let rest = &text[end..];
    let assigned = rest.trim_start_matches(['"', '\'', '\\', ' ']).strip_prefix(['=', ':']);
    let mut rest = assigned
        .or(rest.strip_prefix(' ').filter(|_| follows_a_space))?
        .trim_start_matches([' ', '\\']);
    let quote = rest.chars().next().filter(|it| matches!(it, '"' | '\''));
    rest = &rest[usize::from(quote.is_some())..];
    let is_a_scheme = |word: &str| SCHEMES.iter().any(|it| word.eq_ignore_ascii_case(it));
    if let Some((space, _)) =
        rest.char_indices().take(8).find(|&(at, c)| c == ' ' && is_a_scheme(&rest[..at]))
    {
        rest = &rest[space + 1..];
    }
    let ends = |c: char| match quote {
        Some(quote) => c == quote || c == '\n',
        None => c.is_whitespace() || "\"'\\;,&`".contains(c),
    };
    let value = rest[..rest.find(ends).unwrap_or(rest.len())].trim_end_matches('\\');
    let start = text.len() - rest.len();
    Some(start..start + value.len())
}

fn names_a_secret(name: &str) -> bool {
    let name = name.as_bytes();
    NAMES.iter().any(|end| {
        name.len() >= end.len()
            && name[name.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    })
}

fn is_a_variable(name: &str) -> bool {
    name.len() > 1 && !name.contains(|c: char| c.is_lowercase() || c == '-')
}

/// Whether the value of such a name is the secret itself, and no code that fetches it.
fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let has_digits = value.contains(|c: char| c.is_ascii_digit());
    // Most keys and many tokens only name something.
    let may_be_a_name = name.ends_with("key")
        && !["api", "secret", "private", "access"].iter().any(|it| name.contains(it))
        || ["page", "next", "cursor", "continuation"].iter().any(|it| name.contains(it));
    let is_code =
        value.starts_with(['$', '<', '{', '[', '=', ':', '/', '-']) || value.contains('(');
    let is_long_enough = if may_be_a_name {
        value.len() >= 32 && has_digits && name.ends_with("_key") && !name.contains("idempotency")
    } else if name.contains("pass") || name.is_empty() {
        value.len() >= 8 || (value.len() >= 6 && has_digits)
    } else {
        value.len() >= 16 || (value.len() >= 8 && has_digits)
    };
    is_long_enough && !is_code
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_credential_is_masked_and_what_is_around_it_is_kept() {
        let texts = [
            "export DB_PASSWORD=@ && make",
            "curl -H 'Authorization: Bearer @' -H \"X-Api-Key: @\" host",
            "npm publish --token @ --access public",
            "curl -u ann:@ host?access_token=@&page=2",
            r#"{"client_secret": "@", "name": "shop"}"#,
            "aws_secret_access_key = @\nregion = north",
        ];
        for text in texts {
            assert_eq!(
                mask_credentials(&text.replace('@', "h7Gq2xw9LmPz")),
                text.replace('@', "[secret]")
            );
        }
        let token = format!("ghp_{}", "a1B2".repeat(9));
        assert_eq!(mask_credentials(&format!("use {token} here")), "use [secret] here");
        assert!(!mask_credentials("postgres://ann:hunter2@db/shop").contains("hunter2"));
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "token = next_token(); key: name; password=$PASSWORD; sort --key 2; git push -u origin \
            main; docker run -u 1000:1000; commit 9fceb02d0ae598e95dc970b74767f19372d61af8; max_tokens=100000";
        assert_eq!(mask_credentials(text), text);
    }

    #[test]
    fn a_text_may_end_where_an_address_would_begin() {
        assert_eq!(mask_credentials("grep -r https://"), "grep -r https://");
        assert_eq!(mask_credentials("s3://ann:hunter2@db ://://"), "s3://[secret]@db ://://");
    }

    #[test]
    fn every_value_of_an_env_file_is_a_secret() {
        let file = "MAILER=abcdef\nDEBUG=1\n";
        assert_eq!(Credentials::of("cat .env").masked(file), "MAILER=[secret]\nDEBUG=1\n");
        assert_eq!(Credentials::of("grep process.env").masked(file), file);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_masked_call_is_revealed_as_it_was(text in r#"([ -~é\n]|TOKEN=|Bearer |-u |abc12345xyz){0,24}"#) {
            let call = Call::new("sh", Arguments::of(&serde_json::json!({"command": text})).unwrap());
            let mut values = Values::default();
            let masked = Credentials::default().hide_in_call(&|| PlaceholderKey::new(b"k"), &call, |_| false, &mut values);
            let masked = masked.unwrap().unwrap_or(call.clone());
            prop_assert_eq!(&values.reveal(masked.arguments.json()).unwrap(), call.arguments.json());
        }
    }
}
