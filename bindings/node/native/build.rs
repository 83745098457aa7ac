//! Sets the linker flags that Node's modules need.

fn main() {
    napi_build::setup();
}
