//! The cost of a GraphQL operation, by GitHub's formula.

use graphql_parser::query::{
    Definition, Document, OperationDefinition, Selection, SelectionSet, Value as Argument,
};
use serde_json::Value;

use super::limits::{Demand, Resource};
use crate::forge::text;

const MAX_PAGE: u64 = 100;
const MAX_NODES: u64 = 500_000;
const REQUESTS_PER_POINT: u64 = 100;

/// The work that an operation asks for, if every connection fills its page.
struct Estimate<'a> {
    document: &'a Document<'a, &'a str>,
    variables: &'a Value,
    requests: u64,
    nodes: u64,
}

/// The error is the message with which GitHub refuses the operation.
pub fn demand_of(request: &Value) -> Result<Demand, String> {
    let query = text(&request["query"]);
    let document = graphql_parser::parse_query::<&str>(&query).map_err(|it| it.to_string())?;
    let operation = document.definitions.iter().find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::SelectionSet(set)) => Some((set, false)),
        Definition::Operation(OperationDefinition::Query(it)) => Some((&it.selection_set, false)),
        Definition::Operation(OperationDefinition::Mutation(it)) => Some((&it.selection_set, true)),
        _ => None,
    });
    let (selections, is_write) = operation.ok_or("The document has no operation.")?;
    let variables = &request["variables"];
    let mut estimate = Estimate { document: &document, variables, requests: 0, nodes: 0 };
    estimate.add(selections, 1)?;
    if estimate.nodes > MAX_NODES {
        return Err(format!("This query requests up to {} possible nodes.", estimate.nodes));
    }
    let cost = ((estimate.requests + REQUESTS_PER_POINT / 2) / REQUESTS_PER_POINT).max(1);
    Ok(Demand { resource: Resource::Graphql, cost, is_write, creates: false })
}

impl<'a> Estimate<'a> {
    /// `parents` is the number of objects on which these fields are selected. A connection takes
    /// one request for each of them.
    fn add(&mut self, set: &'a SelectionSet<'a, &'a str>, parents: u64) -> Result<(), String> {
        for selection in &set.items {
            match selection {
                Selection::Field(field) => {
                    let page = self.page_size(&field.arguments)?;
                    if let Some(page) = page {
                        self.requests += parents;
                        self.nodes += parents * page;
                    }
                    self.add(&field.selection_set, parents * page.unwrap_or(1))?;
                }
                Selection::InlineFragment(fragment) => {
                    self.add(&fragment.selection_set, parents)?
                }
                Selection::FragmentSpread(spread) => {
                    self.add(self.fragment(spread.fragment_name)?, parents)?
                }
            }
        }
        Ok(())
    }

    fn fragment(&self, name: &str) -> Result<&'a SelectionSet<'a, &'a str>, String> {
        let found = self.document.definitions.iter().find_map(|definition| match definition {
            Definition::Fragment(it) if it.name == name => Some(&it.selection_set),
            _ => None,
        });
        found.ok_or_else(|| format!("Fragment {name} was used, but not defined."))
    }

    /// `None` unless these are the arguments of a connection.
    fn page_size(
        &self,
        arguments: &[(&'a str, Argument<'a, &'a str>)],
    ) -> Result<Option<u64>, String> {
        let size = match arguments.iter().find(|(name, _)| matches!(*name, "first" | "last")) {
            None => return Ok(None),
            Some((_, Argument::Int(number))) => number.as_i64().and_then(|it| it.try_into().ok()),
            Some((_, Argument::Variable(name))) => self.variables[*name].as_u64(),
            Some(_) => None,
        };
        let size = size.filter(|size| *size <= MAX_PAGE).map(Some);
        size.ok_or_else(|| format!("A connection takes at most {MAX_PAGE} records."))
    }
}
