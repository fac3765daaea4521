//! Writes the `typos` project's dictionary as sorted text. Linked as it is, its table of pointers
//! would be relocated at every start of the program, and cost each worker megabytes of memory.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    let mut lines = Vec::new();
    for (typo, corrections) in typos_dict::WORD.map.entries() {
        // A typo with several corrections needs a reader to choose.
        if let [correction] = corrections
            && is_plain(typo.into_inner())
            && is_plain(correction)
        {
            lines.push(format!("{} {correction}\n", typo.into_inner()));
        }
    }
    lines.sort();
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    std::fs::write(folder.join("corrections.txt"), lines.concat())
}
