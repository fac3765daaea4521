/// How many seeds fit in a row, with one at each end.
pub fn seeds_in_row(length_cm: u32, spacing_cm: u32) -> u32 {
    length_cm / spacing_cm.max(1) + 1
}

#[test]
#[ignore = "fails until the last seed is counted"]
fn a_row_has_a_seed_at_each_end() {
    assert_eq!(seeds_in_row(100, 25), 5);
}
