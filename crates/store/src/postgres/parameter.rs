//! A statement's parameters, each with its type, so that the server need not be asked for those.

use tokio_postgres::types::{ToSql, Type};

pub(super) type Parameter = (Box<dyn ToSql + Send + Sync>, Type);

pub(super) trait Typed: ToSql + Send + Sync + Sized + 'static {
    const TYPE: Type;

    fn into_parameter(self) -> Parameter {
        (Box::new(self), Self::TYPE)
    }
}

macro_rules! typed {
    ($($rust:ty => $sql:ident),* $(,)?) => {
        $(impl Typed for $rust {
            const TYPE: Type = Type::$sql;
        })*
    };
}

typed! {
    bool => BOOL,
    i64 => INT8,
    Option<i64> => INT8,
    &'static str => TEXT,
    String => TEXT,
    Option<String> => TEXT,
    Vec<bool> => BOOL_ARRAY,
    Vec<i64> => INT8_ARRAY,
    Vec<String> => TEXT_ARRAY,
    Vec<Vec<u8>> => BYTEA_ARRAY,
}
