use std::borrow::Cow;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::saved_forms;
use crate::*;

#[test]
fn every_saved_form_decodes_alike() {
    for text in ["# Año\n\n€5 🌱\n", "# 修复加法\n\n- 测试通过\n"] {
        for bytes in saved_forms(text) {
            assert_eq!(decode(&bytes).as_deref(), Ok(text));
        }
    }
}

#[test]
fn a_legacy_encoding_is_read_like_utf8() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    let western =
        ["“año”", "café", "naïve", "Größe", "£5 – 6 €", "São João", "Håkon’s", "a\u{a0}b", "±1 °C"];
    let others =
        [(WINDOWS_1251, "Исправить ошибку в настройках"), (SHIFT_JIS, "設定ファイルの誤りを直す")];
    for (encoding, words) in western.map(|words| (WINDOWS_1252, words)).into_iter().chain(others) {
        for text in [words.to_owned(), format!("# Fix it\n\nWrite {words} in the title.\n")] {
            assert_eq!(decode(&encoding.encode(&text).0).unwrap(), text);
        }
    }
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused() {
    for bytes in [b"a\0b\0\n\0", b"\0a\0b\0\n"] {
        assert_eq!(decode(bytes), Err(DecodeError::Binary));
    }
}

#[test]
fn binary_and_damaged_files_are_refused() {
    for bytes in [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &[0; 64], b"\x01\x02\x03\x04abc"] {
        assert_eq!(decode(bytes), Err(DecodeError::Binary));
    }
    assert_eq!(decode(b"\xff\xfea\0b"), Err(DecodeError::Damaged("UTF-16LE")));
}

#[test]
fn plain_text_has_no_escapes_or_controls() {
    let output = "\x1b[1;31merror\x1b[0m\0\x1b]0;title\x07\t\u{202e}x\x1b(B\r\n";
    assert_eq!(strip_control(output), "error\tx\n");
}

#[test]
fn shortening_counts_characters_and_marks_the_cut() {
    assert_eq!(shorten("ñandú", 5), "ñandú");
    assert_eq!(shorten("ñandú", 4), "ñan…");
    assert_eq!(shorten("ñandú", 0), "");
    assert_eq!(one_line(" a\n\tb \x1b[0m c ", 9), "a b c");
}

#[test]
fn a_secret_is_redacted_in_each_encoding() {
    let secret = "p@ss \"wörd\"/\\1\n2";
    let redactor = Redactor::new();
    redactor.clone().add(secret);
    let json = serde_json::to_string(secret).unwrap();
    let percent = utf8_percent_encode(secret, NON_ALPHANUMERIC).to_string();
    assert_eq!(redactor.redact(secret), "[redacted]");
    assert_eq!(redactor.redact(&json), r#""[redacted]""#);
    assert_eq!(redactor.redact(&json.replace('ö', r"\u00f6")), r#""[redacted]""#);
    assert_eq!(redactor.redact(&serde_json::to_string(&json).unwrap()), r#""\"[redacted]\"""#);
    assert_eq!(redactor.redact(&percent), "[redacted]");
    assert_eq!(redactor.redact(&percent.to_lowercase().replace("%20", "+")), "[redacted]");
}

#[test]
fn overlapping_secrets_leave_nothing_behind() {
    let redactor = Redactor::new();
    redactor.add("abcdefgh");
    redactor.add("efghijkl");
    assert_eq!(redactor.redact_bytes(b"\xff abcdefghijkl\0").as_ref(), b"\xff [redacted]\0");
}

#[test]
fn short_values_are_not_secrets() {
    let redactor = Redactor::new();
    redactor.add("guest");
    assert!(matches!(redactor.redact("guest"), Cow::Borrowed("guest")));
}

#[test]
fn only_a_secret_whose_life_is_over_is_forgotten() {
    let redactor = Redactor::new();
    redactor.add("for-always");
    redactor.add_for("for-a-moment", std::time::Duration::ZERO);
    redactor.add_for("for-an-hour", std::time::Duration::from_secs(3600));
    let shown = redactor.redact("for-always for-a-moment for-an-hour");
    assert_eq!(shown, "[redacted] for-a-moment [redacted]");
}
