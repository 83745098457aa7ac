//! Which path gives what, and to whom.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use hyper::http::request::Parts;
use hyper::{StatusCode, header};
use leeway::store::Listing;
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::access::{Access, Visitor, unauthorized};
use crate::inbox::Inbox;
use crate::ledgers::Ledgers;
use crate::metrics::Metrics;
use crate::overview::Overview;
use crate::reply::{self, Problem, Reply};
use crate::{api, pages};

const MAX_PAGE: u32 = 1_000;

pub(crate) struct Site {
    pub access: Access,
    pub ledgers: Arc<Ledgers>,
    pub metrics: Arc<Metrics>,
    pub inbox: Inbox,
}

pub(crate) struct Query(HashMap<String, String>);

/// A probe has no token, and may know the console by any name.
pub(crate) fn health(request: &Parts) -> Option<Reply> {
    (request.uri.path() == "/healthz").then(|| reply::of("text/plain", "ok\n"))
}

impl Site {
    pub fn answer(&self, request: &Parts, visitor: &Visitor, body: &[u8]) -> Reply {
        let path = request.uri.path();
        self.route(request, visitor, body).unwrap_or_else(|problem| {
            if path.starts_with("/api/") || path == "/metrics" {
                problem.to_json()
            } else {
                problem.mark(reply::html(pages::problem(visitor, &problem)))
            }
        })
    }

    fn route(&self, request: &Parts, visitor: &Visitor, body: &[u8]) -> Result<Reply, Problem> {
        let segments = request.uri.path().split('/').skip(1);
        let segments: Vec<_> =
            segments.map(|it| percent_decode_str(it).decode_utf8_lossy()).collect();
        let path: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let query = Query(query.into_owned().filter(|(_, value)| !value.is_empty()).collect());
        let sign = |reply, who| reply::with(reply, header::SET_COOKIE, &self.access.cookie(who));
        match (request.method.as_str(), path.as_slice()) {
            ("POST", ["api", "v1", "session"]) => {
                let holder = visitor.bearer()?;
                let holder = json!({"name": holder.name, "read_only": holder.read_only});
                Ok(sign(reply::json(&holder), Some(visitor)))
            }
            ("DELETE", ["api", "v1", "session"]) => Ok(sign(reply::json(&json!({})), None)),
            ("POST", ["api", "v1", "reviews", review, "decision"]) => {
                let by = visitor.decider()?;
                let reply =
                    api::decide(&self.ledgers.open()?.supervisor, &parse(review)?, by, body)?;
                self.metrics.decisions.inc();
                Ok(reply)
            }
            ("GET" | "HEAD", path) => match (public(path, visitor), path) {
                (Some(reply), _) => Ok(reply),
                _ if !visitor.may_look => Err(unauthorized("sign in, or send a token as a bearer")),
                (None, ["metrics"]) => Ok(self.metrics.scrape(&self.ledgers)),
                (None, ["api", "v1", path @ ..]) => self.api(path, &query),
                (None, path) => self.page(path, &query, visitor),
            },
            (method, _) => {
                let why = format!("this path does not take {method}");
                Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", why))
            }
        }
    }

    fn api(&self, path: &[&str], query: &Query) -> Result<Reply, Problem> {
        let opened = self.ledgers.open()?;
        let supervisor = &opened.supervisor;
        match path {
            ["runs"] => api::runs(supervisor, &query.listing()?),
            ["runs", run] => api::run(supervisor, &parse(run)?),
            ["runs", run, "events"] => {
                api::events(&opened, &parse(run)?, query.get("from")?.unwrap_or(0), query.limit()?)
            }
            ["runs", run, "audit"] => api::audit(supervisor, &parse(run)?),
            ["reviews"] => Ok(api::reviews(&self.inbox.read(supervisor)?.reviews)),
            ["reviews", review] => Ok(reply::json(&supervisor.review(&parse(review)?)?)),
            ["overview"] => Ok(reply::json(&Overview::of(&*opened.store, query.days()?)?)),
            _ => Err(not_found()),
        }
    }

    fn page(&self, path: &[&str], query: &Query, visitor: &Visitor) -> Result<Reply, Problem> {
        let opened = self.ledgers.open()?;
        let supervisor = &opened.supervisor;
        // Ids are in the query, since a browser would take a run called `..` out of a path.
        let page = match path {
            [""] => pages::inbox(&self.inbox.read(supervisor)?),
            ["review"] => pages::review(&supervisor.review(&query.id()?)?),
            ["runs"] => pages::runs(supervisor, &query.listing()?)?,
            ["run"] => pages::run(supervisor, &query.id()?, query.get("until")?)?,
            ["run", "audit"] => return api::audit(supervisor, &query.id()?),
            ["overview"] => pages::overview(&Overview::of(&*opened.store, query.days()?)?),
            _ => return Err(not_found()),
        };
        Ok(reply::html(page.framed(visitor)))
    }
}

/// What is the same on every console, and so needs no token.
fn public(path: &[&str], visitor: &Visitor) -> Option<Reply> {
    let (media_type, text) = match path {
        ["sign-in"] => return Some(reply::html(pages::sign_in().framed(visitor))),
        ["console.css"] => ("text/css; charset=utf-8", include_str!("../assets/console.css")),
        ["console.js"] => ("text/javascript; charset=utf-8", include_str!("../assets/console.js")),
        ["icon.svg"] => ("image/svg+xml", include_str!("../assets/icon.svg")),
        ["api", "v1", "openapi.json"] => {
            ("application/json", include_str!("../assets/openapi.json"))
        }
        _ => return None,
    };
    Some(reply::of(media_type, text))
}

impl Query {
    fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Problem> {
        let value = self.0.get(name).map(|text| text.parse()).transpose();
        value.map_err(|error| Problem::invalid(format!("in `{name}`, {error}")))
    }

    fn id<T: FromStr<Err: Display>>(&self) -> Result<T, Problem> {
        self.get("id")?.ok_or_else(|| Problem::invalid("`id` is missing"))
    }

    fn count(&self, name: &str, default: u32, most: u32) -> Result<u32, Problem> {
        let count = Some(self.get(name)?.unwrap_or(default)).filter(|it| (1..=most).contains(it));
        count.ok_or_else(|| Problem::invalid(format!("`{name}` must be from 1 to {most}")))
    }

    fn limit(&self) -> Result<u32, Problem> {
        self.count("limit", pages::RUNS_SHOWN, MAX_PAGE)
    }

    fn days(&self) -> Result<u32, Problem> {
        self.count("days", 7, 90)
    }

    fn listing(&self) -> Result<Listing, Problem> {
        Ok(Listing {
            unsettled: self.get("unsettled")?.unwrap_or(false),
            alarmed: self.get("alarmed")?.unwrap_or(false),
            search: self.0.get("search").map(|text| text.trim().to_owned()).unwrap_or_default(),
            after: self.get("after")?,
            limit: self.limit()?,
        })
    }
}

fn parse<T: FromStr<Err: Display>>(segment: &str) -> Result<T, Problem> {
    segment.parse().map_err(Problem::invalid)
}

fn not_found() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "there is nothing at this address")
}
