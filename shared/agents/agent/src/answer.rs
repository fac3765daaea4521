//! What an agent says when it ends a run.

use hedgerow_formats::pattern;
use serde::{Deserialize, Serialize};

/// What an agent says when it ends a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentAnswer {
    /// The summary given to `finish`, the question given to `ask`, or the last reply, without
    /// thinking.
    pub text: String,
    /// A token limit or the provider's filter ended the reply. Only for read-only agents.
    pub cut_off: bool,
    /// The agent cannot go on until a person answers `text`.
    #[serde(default)]
    pub is_question: bool,
    /// A title for the whole change.
    #[serde(default)]
    pub title: Option<String>,
    /// A message for this commit alone.
    #[serde(default)]
    pub commit: Option<String>,
    #[serde(default)]
    pub replies: Vec<NumberedReply>,
}

/// An agent's reply to one of the review threads that its prompt numbers from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NumberedReply {
    pub thread: usize,
    pub text: String,
}

impl AgentAnswer {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Reads the last message of an agent that has neither `ask` nor `finish`. It gives their
    /// arguments in tags that start a line, and the rest of its message is the summary.
    pub fn from_tags(message: &str) -> Self {
        let tags = pattern!(
            r#"(?ms)^<(?:(question|pr_title|commit_message)|reply thread="?([0-9]{1,6})"?)>(.*?)</(?:question|pr_title|commit_message|reply)>"#
        );
        let (mut answer, mut questions) = (Self::default(), Vec::new());
        for found in tags.captures_iter(message) {
            let text = found[3].trim().to_owned();
            match found.get(1).map(|tag| tag.as_str()) {
                _ if text.is_empty() => {}
                Some("question") => questions.push(text),
                Some("pr_title") => answer.title = Some(text),
                Some(_) => answer.commit = Some(text),
                None => {
                    let thread = found[2].parse().unwrap_or_default();
                    answer.replies.push(NumberedReply { thread, text });
                }
            }
        }
        answer.is_question = !questions.is_empty();
        questions.insert(0, tags.replace_all(message, "").trim().to_owned());
        Self { text: questions.join("\n\n").trim().to_owned(), ..answer }
    }

    /// Applies `clean` to every text in the answer.
    pub fn cleaned(mut self, clean: impl Fn(&str) -> String) -> Self {
        let replies = self.replies.iter_mut().map(|reply| &mut reply.text);
        for text in replies.chain(&mut self.title).chain(&mut self.commit).chain([&mut self.text]) {
            *text = clean(text);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_that_start_a_line_are_taken_out_of_the_summary() {
        let answer = AgentAnswer::from_tags(
            "It adds `<question>x</question>`.\n<pr_title>Add</pr_title>\n<question></question>\n\
             <commit_message>\nRename\n\nAs asked.\n</commit_message>\n<reply thread=\"2\">No.</reply>",
        );
        let expected = AgentAnswer {
            title: Some("Add".into()),
            commit: Some("Rename\n\nAs asked.".into()),
            replies: vec![NumberedReply { thread: 2, text: "No.".into() }],
            ..AgentAnswer::new("It adds `<question>x</question>`.")
        };
        assert_eq!(answer, expected);
    }

    #[test]
    fn every_question_is_kept_with_what_leads_to_it() {
        let answer =
            AgentAnswer::from_tags("Unclear.\n<question>A?</question>\n<question>B?</question>");
        assert_eq!((answer.is_question, &*answer.text), (true, "Unclear.\n\nA?\n\nB?"));
    }
}
