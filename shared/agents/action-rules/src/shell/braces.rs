//! Brace expansion: `a{b,c}`. A sequence such as `{1..9}` is left as it is.

const MAX_WORDS: usize = 256;

/// `None` if there would be too many words.
pub(super) fn expand(word: &str) -> Option<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![word.to_owned()]);
    while let Some(word) = pending.pop() {
        match separators(&word) {
            None => done.push(word),
            Some(at) => {
                let (before, after) = (&word[..at[0]], &word[at[at.len() - 1] + 1..]);
                let choices = at.windows(2).rev().map(|pair| &word[pair[0] + 1..pair[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
        }
        if done.len() + pending.len() > MAX_WORDS {
            return None;
        }
    }
    Some(done)
}

/// The offsets of the braces and commas of the first list that closes.
fn separators(word: &str) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut at = 0;
    while at < word.len() {
        match word.as_bytes()[at] {
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|list| list.push(at)),
            b'}' => {
                if let Some(list) = open.pop().filter(|list| list.len() > 1) {
                    return Some([list, vec![at]].concat());
                }
            }
            _ => {}
        }
        at += super::expand::unit_length(&word[at..]);
    }
    None
}
