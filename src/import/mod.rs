//! Converts other products' resources into Towline's. Nothing here reads or writes anything.

pub mod fleet;
