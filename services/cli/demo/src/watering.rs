pub fn needs_water(moisture_percent: u8, rained_today: bool) -> bool {
    let comfortable = moisture_percent >= 40 && moisture_percent <= 100;
    !comfortable && rained_today == false
}

#[test]
fn dry_soil_is_watered_unless_it_rained() {
    assert!(needs_water(20, false));
    assert!(!needs_water(20, true));
    assert!(!needs_water(60, false));
}
