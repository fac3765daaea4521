pub fn total_grams(baskets: &[u32]) -> u32 {
    return baskets.iter().sum();
}

pub fn heaviest(baskets: &[u32]) -> Option<u32> {
    return baskets.iter().copied().max();
}

#[test]
fn baskets_are_weighed() {
    assert_eq!(total_grams(&[300, 450]), 750);
    assert_eq!(heaviest(&[300, 450]), Some(450));
}
