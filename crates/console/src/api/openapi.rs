//! Adds a route and its OpenAPI description in one step, from the types of its handler.

use std::sync::Arc;

use axum::extract::FromRequest;
use axum::http::{HeaderMap, Method};
use axum::response::IntoResponse;
use axum::{Json, Router};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::{AuditFile, SetCookie};
use crate::access::Bearer;
use crate::extract::{Id, Params, Submission};
use crate::problem::ErrorBody;
use crate::routes::{Handler, Site, blocking};

const PREFIX: &str = "/api/v1";

pub(crate) struct Api {
    router: Router<Arc<Site>>,
    paths: Value,
    schemas: SchemaGenerator,
}

pub(super) struct Operation<'a> {
    path: &'a str,
    json: &'a mut Value,
    schemas: &'a mut SchemaGenerator,
}

/// Something that a handler takes or gives.
pub(super) trait Describe {
    fn describe(_: &mut Operation<'_>) {}
}

impl Api {
    pub(super) fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.definitions_path = "/components/schemas".into();
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    pub(super) fn route<I, O, M: 'static>(
        mut self,
        method: Method,
        path: &str,
        name: &str,
        handler: Handler<I, O>,
    ) -> Self
    where
        I: Describe + FromRequest<Arc<Site>, M> + Send + 'static,
        O: Describe + IntoResponse + 'static,
    {
        let json = &mut self.paths[path][method.as_str().to_lowercase()];
        json["operationId"] = name.into();
        let mut operation = Operation { path, json, schemas: &mut self.schemas };
        <(I, O)>::describe(&mut operation);
        operation.respond::<ErrorBody>("default", "application/json");
        let route = blocking(method.try_into().expect("axum knows the API's methods"), handler);
        Self { router: self.router.route(&format!("{PREFIX}{path}"), route), ..self }
    }

    /// The routes, and their description.
    pub fn finish(mut self) -> (Router<Arc<Site>>, Value) {
        let about = "Objects may gain fields, and enumerations values. Numbers keep every digit.";
        let token = "Reading needs none on a loopback console with no `tokens` and no `url`.";
        let description = json!({
            "openapi": "3.1.0",
            "info": {"title": "Leeway console", "version": "1", "description": about},
            "servers": [{"url": PREFIX}],
            "security": [{"token": []}, {}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": token}},
                "schemas": self.schemas.take_definitions(true),
            },
        });
        (self.router, description)
    }
}

impl Operation<'_> {
    fn respond<T: JsonSchema>(&mut self, status: &str, media_type: &str) {
        let response = &mut self.json["responses"][status];
        response["description"] = T::json_schema(self.schemas).as_value()["description"].clone();
        response["content"][media_type]["schema"] = self.schemas.subschema_for::<T>().into();
    }

    fn add_parameter(&mut self, name: &str, place: &str, schema: &Value) {
        let mut all = self.json["parameters"].as_array().cloned().unwrap_or_default();
        all.push(json!({"name": name, "in": place, "required": place == "path", "schema": schema}));
        self.json["parameters"] = all.into();
    }
}

/// What a type accepts may differ from what it writes, so this shares no schema with a response.
fn input_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().subschema_for::<T>().into()
}

impl Describe for () {}

impl Describe for SetCookie {}

impl Describe for HeaderMap {}

impl<A: Describe, B: Describe> Describe for (A, B) {
    fn describe(operation: &mut Operation<'_>) {
        A::describe(operation);
        B::describe(operation);
    }
}

impl<T: JsonSchema> Describe for Id<T> {
    fn describe(operation: &mut Operation<'_>) {
        let name = operation.path.split(['{', '}']).nth(1).expect("the path has a parameter");
        let schema = operation.schemas.subschema_for::<T>();
        operation.add_parameter(name, "path", schema.as_value());
    }
}

impl<T: JsonSchema> Describe for Params<T> {
    fn describe(operation: &mut Operation<'_>) {
        for (name, schema) in input_schema::<T>()["properties"].as_object().expect("a struct") {
            operation.add_parameter(name, "query", schema);
        }
    }
}

impl Describe for Bearer {
    fn describe(operation: &mut Operation<'_>) {
        operation.json["security"] = json!([{"token": []}]);
    }
}

impl<T: JsonSchema> Describe for Submission<T> {
    fn describe(operation: &mut Operation<'_>) {
        Bearer::describe(operation);
        let content = json!({"application/json": {"schema": input_schema::<T>()}});
        operation.json["requestBody"] = json!({"required": true, "content": content});
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.respond::<T>("200", "application/json");
    }
}

impl Describe for AuditFile {
    fn describe(operation: &mut Operation<'_>) {
        operation.respond::<Self>("200", Self::MEDIA_TYPE);
    }
}
