//! What must never be in a store is looked for in its bytes, on SQLite and on PostgreSQL.

#![cfg(test)]

mod erasing;
mod goals;
mod identities;
mod manual;
mod recovery;
mod redacting;
mod ways_in;
mod world;

/// Makes a test of each function for each store.
#[macro_export]
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(&$crate::world::World::sqlite());
            }

            #[test]
            fn postgres() {
                super::$test(&$crate::world::World::postgres());
            }
        }
    )*};
}
