//! The commands of docs/concepts/privacy.md. Its Rust is run as a doctest.

use crate::world::World;

#[test]
fn the_manuals_commands_work() {
    let world = World::sqlite();
    let supervisor = world.supervisor("", []);
    supervisor.run("refund-41").open().unwrap();
    supervisor.run("chat-7").labels([("customer", "c-1042")]).open().unwrap();
    let blocks = include_str!("../../../../docs/concepts/privacy.md").split("```sh\n").skip(1);
    let said: String =
        blocks.map(|rest| world.shell(rest.split_once("```").unwrap().0, 0)).collect();
    assert!(said.contains("Erased run refund-41") && said.contains("Erased run chat-7"), "{said}");
}
