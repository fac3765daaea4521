pub struct Bed {
    pub crops: Vec<String>,
}

impl Bed {
    pub fn is_fallow(&self) -> bool {
        self.crops.len() == 0
    }

    pub fn first_crop(&self) -> Option<&String> {
        self.crops.get(0)
    }
}

#[test]
fn a_planted_bed_is_not_fallow() {
    let bed = Bed { crops: vec!["kale".to_string()] };
    assert!(!bed.is_fallow());
    assert_eq!(bed.first_crop().unwrap(), "kale");
}
