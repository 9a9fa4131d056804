use super::{open, stored};
use crate::fuzzing::fuzz;

#[test]
fn a_damaged_content_never_opens_as_something_else() {
    let (files, name, compressed) = stored();
    fuzz(&[compressed], "", |bytes| open(&name, bytes).inspect(|opened| assert_eq!(*opened, files)).is_some());
}
