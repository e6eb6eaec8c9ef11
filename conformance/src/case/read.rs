//! Reads the TOML of a case file.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;
use wavetank_emu::Kind;
use wavetank_isa::Target;
use wavetank_report::{Diagnostic, Excerpt};

use super::expect::{Expectation, Reference};
use super::{Case, Code, Outcome};
use crate::Setup;
use crate::data::{Element, Spec, Tolerance};

const VERSION: u32 = 1;

type Text = Spanned<String>;
/// Read from the file's own characters, since a TOML value forgets whether it was written in hexadecimal.
type Literal = Spanned<IgnoredAny>;

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct CaseTable {
    #[serde(rename = "version")]
    _version: u32,
    targets: Spanned<Vec<Text>>,
    code: Option<Text>,
    source: Option<Text>,
    kernel: Option<String>,
    groups: Spanned<Size>,
    block: Spanned<Size>,
    cluster: Option<Spanned<Size>>,
    #[serde(default)]
    lds: u32,
    stack: Option<u32>,
    max_steps: Option<u64>,
    seed: Option<u64>,
    check: Option<Text>,
    #[serde(default)]
    buffers: BTreeMap<String, Text>,
    #[serde(default)]
    args: Vec<Text>,
    #[serde(default)]
    set: BTreeMap<Text, Text>,
    finding: Option<Text>,
    #[serde(default)]
    expect: Vec<Spanned<ExpectTable>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a list of one to three")]
enum Size {
    X(u32),
    Axes(Vec<u32>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectTable {
    buffer: Literal,
    #[serde(rename = "type")]
    element: Option<Text>,
    values: Option<Vec<Literal>>,
    file: Option<String>,
    offset: Option<usize>,
    #[serde(default)]
    repeat: bool,
    #[serde(default)]
    atol: f64,
    #[serde(default)]
    rtol: f64,
    #[serde(default)]
    ulps: u64,
}

/// A case file's name and text.
#[derive(Clone, Debug)]
pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    pub fn excerpt(&self, span: Range<usize>) -> Excerpt {
        Excerpt::in_text(self.path.display(), &self.text, span)
    }

    pub fn error(&self, span: Range<usize>, message: impl Display) -> Diagnostic {
        Diagnostic::error(message).at(self.excerpt(span))
    }

    /// Paths in a case start from its folder.
    pub fn beside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn into_case(self) -> Result<Case, Diagnostic> {
        self.check_version()?;
        let table: CaseTable = self.deserialize()?;
        Ok(Case {
            targets: self.targets(&table.targets)?,
            code: self.code(&table)?,
            setup: self.setup(&table)?,
            outcome: self.outcome(&table)?,
            max_steps: table.max_steps,
            seed: table.seed,
            checks: table.check.as_ref().map(|list| self.parse(list)).transpose()?,
            file: self,
        })
    }

    fn lacks(&self, what: &str, help: impl Display) -> Diagnostic {
        Diagnostic::error(format!("{} {what}", self.path.display())).help(help)
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        toml::from_str(&self.text).map_err(|error| self.error(error.span().unwrap_or(0..0), error.message()))
    }

    fn parse<T: FromStr<Err: Display>>(&self, text: &Text) -> Result<T, Diagnostic> {
        text.get_ref().trim().parse().map_err(|error| self.error(text.span(), error))
    }

    fn literal(&self, literal: &Literal) -> &str {
        self.text.get(literal.span()).unwrap_or_default().trim_matches(['"', '\''])
    }

    /// Comes first, so that a later format is refused for its version and not for a new key.
    fn check_version(&self) -> Result<(), Diagnostic> {
        match self.deserialize::<Versioned>()?.version {
            Some(version) if *version.get_ref() == VERSION => Ok(()),
            Some(version) => Err(self.error(version.span(), format!("this wavetank reads only version {VERSION}"))),
            None => Err(self.lacks("has no `version`", format!("a case file starts with `version = {VERSION}`"))),
        }
    }

    fn targets(&self, names: &Spanned<Vec<Text>>) -> Result<Vec<Target>, Diagnostic> {
        let mut targets = Vec::new();
        for name in names.get_ref() {
            let target = self.parse(name)?;
            if targets.contains(&target) {
                return Err(self.error(name.span(), format!("{target} is listed twice")));
            }
            targets.push(target);
        }
        if targets.is_empty() { Err(self.error(names.span(), "a case needs a target")) } else { Ok(targets) }
    }

    fn code(&self, table: &CaseTable) -> Result<Code, Diagnostic> {
        match (&table.code, &table.source) {
            (Some(path), None) => Ok(Code::Path(path.get_ref().clone())),
            (None, Some(source)) => {
                // Blank lines give the assembly its line numbers in this file. TOML drops a newline after `'''`.
                let (before, written) = self.text.split_at(source.span().start);
                let dropped = written.trim_start_matches(['"', '\'']).starts_with(['\r', '\n']);
                let blank = "\n".repeat(before.matches('\n').count() + usize::from(dropped));
                Ok(Code::Text(blank + source.get_ref()))
            }
            (Some(path), Some(_)) => Err(self.error(path.span(), "a case has `code` or `source`, not both")),
            (None, None) => Err(self.lacks("has no kernel", "name a file in `code`, or put assembly in `source`")),
        }
    }

    fn setup(&self, table: &CaseTable) -> Result<Setup, Diagnostic> {
        let buffers = table.buffers.iter().map(|(name, spec)| Ok((name.clone(), self.spec(spec)?)));
        let set = table.set.iter().map(|(destination, spec)| Ok((self.parse(destination)?, self.spec(spec)?)));
        Ok(Setup {
            kernel: table.kernel.clone(),
            groups: self.size(&table.groups)?,
            block: self.size(&table.block)?,
            cluster: table.cluster.as_ref().map(|size| self.size(size)).transpose()?,
            dynamic_lds: table.lds,
            stack: table.stack,
            buffers: buffers.collect::<Result<_, Diagnostic>>()?,
            arguments: table.args.iter().map(|spec| self.spec(spec)).collect::<Result<_, _>>()?,
            set: set.collect::<Result<_, Diagnostic>>()?,
        })
    }

    fn spec(&self, text: &Text) -> Result<Spec, Diagnostic> {
        Ok(match self.parse(text)? {
            Spec::File(path) => Spec::File(self.beside(path)),
            spec => spec,
        })
    }

    fn size(&self, size: &Spanned<Size>) -> Result<[u32; 3], Diagnostic> {
        match size.get_ref() {
            Size::X(x) => Ok([*x, 1, 1]),
            Size::Axes(axes) => crate::setup::three_axes(axes).map_err(|error| self.error(size.span(), error)),
        }
    }

    fn outcome(&self, table: &CaseTable) -> Result<Outcome, Diagnostic> {
        match (&table.finding, &table.expect[..]) {
            (None, []) => Err(self.lacks("checks nothing", "add an `[[expect]]` table or a `finding`")),
            (None, tables) => {
                tables.iter().map(|t| self.expectation(t)).collect::<Result<_, _>>().map(Outcome::Buffers)
            }
            (Some(kind), []) => Ok(Outcome::Finding(self.kind(kind)?, kind.span())),
            (Some(kind), _) => {
                Err(self.error(kind.span(), "a finding stops the run, so its buffers cannot be expected"))
            }
        }
    }

    fn kind(&self, name: &Text) -> Result<Kind, Diagnostic> {
        Kind::named(name.get_ref().trim()).ok_or_else(|| {
            let names: Vec<_> = Kind::FAULTS.iter().map(Kind::to_string).collect();
            self.error(name.span(), "this is no kind of finding").help(format!("the kinds are {}", names.join(", ")))
        })
    }

    fn expectation(&self, table: &Spanned<ExpectTable>) -> Result<Expectation, Diagnostic> {
        let (span, table) = (table.get_ref().buffer.span(), table.get_ref());
        let refuse = |message| Err(self.error(span.clone(), message));
        let element = table.element.as_ref().map(|name| self.parse::<Element>(name)).transpose()?;
        let reference = match (&table.values, &table.file, element) {
            (Some(values), None, Some(element)) => self.values(values, element)?,
            (Some(_), None, None) => return refuse("`values` need a `type`"),
            (None, Some(path), _) => Reference::File(self.beside(path)),
            _ => return refuse("an expectation has either `values` or a `file`"),
        };
        if ![table.atol, table.rtol].iter().all(|bound| bound.is_finite() && *bound >= 0.0) {
            return refuse("a tolerance must be finite and not negative");
        }
        Ok(Expectation {
            buffer: self.literal(&table.buffer).to_owned(),
            element,
            reference,
            offset: table.offset,
            repeat: table.repeat,
            tolerance: Tolerance { absolute: table.atol, relative: table.rtol, ulps: table.ulps },
            span,
        })
    }

    fn values(&self, values: &[Literal], element: Element) -> Result<Reference, Diagnostic> {
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend(element.parse(self.literal(value)).map_err(|error| self.error(value.span(), error))?);
        }
        Ok(Reference::Values { bytes, spans: values.iter().map(Spanned::span).collect() })
    }
}
