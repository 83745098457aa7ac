//! Which path gives what, and to whom.

use std::sync::Arc;

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderName, Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, any, get, on};
use axum::{Extension, Json, Router};

use crate::access::{Access, Visitor};
use crate::metrics::Metrics;
use crate::mirror::Views;
use crate::pages::{self, Page};
use crate::problem::Problem;
use crate::slack::{self, Slack};
use crate::{api, metrics};

/// Nothing loads from elsewhere, and no script runs but our own file.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) struct Site {
    pub access: Access,
    pub supervisor: leeway::Supervisor,
    pub metrics: Arc<Metrics>,
    pub views: Arc<Views>,
    /// The rules and limits in its settings: the name of each, and what it does.
    pub rules: Vec<(String, String)>,
    pub slack: Option<Arc<Slack>>,
}

pub(crate) type Handler<I, O> = fn(&Site, I) -> Result<O, Problem>;

/// A layer guards the routes above it, and none below.
pub(crate) fn router(site: Arc<Site>) -> Router {
    let (api, description) = api::routes().finish();
    let file = |media_type, text| get(([(header::CONTENT_TYPE, media_type)], text));
    let script = |router: Router<_>, (path, text)| {
        router.route(path, file("text/javascript; charset=utf-8", text))
    };
    api.route("/", blocking(MethodFilter::GET, pages::inbox))
        .route("/review", blocking(MethodFilter::GET, pages::review))
        .route("/agents", blocking(MethodFilter::GET, pages::agents))
        .route("/runs", blocking(MethodFilter::GET, pages::runs))
        .route("/run", blocking(MethodFilter::GET, pages::run))
        .route("/run/call", blocking(MethodFilter::GET, pages::call))
        .route("/run/audit", blocking(MethodFilter::GET, api::export_audit))
        .route("/rules", blocking(MethodFilter::GET, pages::rules))
        .route("/keys", blocking(MethodFilter::GET, pages::keys))
        .route("/overview", blocking(MethodFilter::GET, pages::overview))
        .route("/metrics", blocking(MethodFilter::GET, metrics::scrape))
        .fallback(no_route)
        .method_not_allowed_fallback(no_route)
        .layer(from_fn(guard_reading))
        // These are the same on every console, and so need no token.
        .route("/sign-in", get(pages::sign_in()))
        .route("/console.css", file("text/css; charset=utf-8", pages::STYLES))
        .merge(pages::SCRIPTS.into_iter().fold(Router::new(), script))
        .route("/icon.svg", file("image/svg+xml", pages::ICON))
        .route("/api/v1/openapi.json", get(Json(Arc::new(description))))
        .method_not_allowed_fallback(no_route)
        .layer(from_fn(render_page))
        .layer(from_fn_with_state(Arc::clone(&site), admit))
        // Slack has no token, and signs each request.
        .route("/slack/actions", blocking(MethodFilter::POST, slack::take_action))
        // A probe has no token, and may know the console by any name.
        .route("/healthz", any(([(header::CONTENT_TYPE, "text/plain")], "ok\n")))
        .layer(map_response(async |response: Response| (HEADERS, response)))
        .with_state(site)
}

/// Runs `handler` on a thread that may wait for the store.
pub(crate) fn blocking<I, O, M>(
    method: MethodFilter,
    handler: Handler<I, O>,
) -> MethodRouter<Arc<Site>>
where
    I: FromRequest<Arc<Site>, M> + Send + 'static,
    O: IntoResponse + 'static,
    M: 'static,
{
    on(method, move |State(site): State<Arc<Site>>, input: I| async move {
        let response = tokio::task::spawn_blocking(move || handler(&site, input).into_response());
        let why = "the console failed; see its log";
        response.await.map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", why))
    })
}

async fn admit(site: State<Arc<Site>>, mut request: Request, next: Next) -> impl IntoResponse {
    let visitor = site.access.admit(request.method(), request.headers())?;
    request.extensions_mut().insert(visitor);
    Ok::<_, Problem>(next.run(request).await)
}

/// A handler that changes something asks for the token itself, by what it takes.
async fn guard_reading(visitor: Extension<Visitor>, request: Request, next: Next) -> Response {
    if is_read(request.method()) && !visitor.may_look {
        return Problem::unauthorized("sign in, or send a token as a bearer").into_response();
    }
    next.run(request).await
}

/// Puts a page, or a problem that a person will read, in the frame that names the visitor.
async fn render_page(visitor: Extension<Visitor>, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_for_a_program = path.starts_with("/api/") || path == "/metrics";
    let known =
        request.headers().get(pages::KNOWN).and_then(|it| it.to_str().ok()).map(String::from);
    let mut response = next.run(request).await;
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        return page.respond(&visitor, known.as_deref());
    }
    match response.extensions().get::<Problem>() {
        Some(it) if !is_for_a_program => it.with_body(pages::problem(it).respond(&visitor, None)),
        _ => response,
    }
}

async fn no_route(method: Method) -> Problem {
    if is_read(&method) {
        return Problem::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "there is nothing at this address",
        );
    }
    let why = format!("this path does not take {method}");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", why)
}

fn is_read(method: &Method) -> bool {
    matches!(*method, Method::GET | Method::HEAD)
}
