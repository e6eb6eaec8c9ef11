//! A campaign on disk.
//!
//! The journal is the only truth. A batch counts once its line is there whole, and a batch that is not there is done
//! again. Every other file follows from the journal, and is written anew when the folder is opened.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use wavetank_report::Diagnostic;

use super::ledger::{Cause, Entry, Ledger, Summary};
use super::plan::{Manifest, Plan, VERSION};
use super::report;

const MANIFEST: &str = "campaign.json";
const JOURNAL: &str = "journal.jsonl";
/// Where files are written before they take their places.
const DRAFTS: &str = ".drafts";
const MAX_LINE_BYTES: u64 = 256 << 20;

fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    let what = format!("cannot {verb} {}", path.display());
    move |error| Diagnostic::error(format!("{what}: {error}"))
}

/// Whether a folder holds a campaign.
pub fn is_campaign(path: &Path) -> bool {
    path.join(MANIFEST).exists()
}

fn read_manifest(folder: &Path) -> Result<Manifest, Diagnostic> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let path = folder.join(MANIFEST);
    let text = fs::read_to_string(&path).map_err(cannot("read", &path))?;
    let damaged = |why: &dyn std::fmt::Display| Diagnostic::error(format!("cannot read {}: {why}", path.display()));
    let text = text.trim_start_matches('\u{feff}');
    if serde_json::from_str::<Versioned>(text).map_err(|error| damaged(&error))?.version != VERSION {
        return Err(damaged(&format!("this wavetank reads only version {VERSION}")));
    }
    serde_json::from_str(text).map_err(|error| damaged(&error))
}

/// Gives each whole line's entry to `take`, and returns the length of those lines. The last line may be cut short.
fn read_journal(path: &Path, mut take: impl FnMut(Entry) -> Result<(), Diagnostic>) -> Result<u64, Diagnostic> {
    let mut reader = BufReader::new(File::open(path).map_err(cannot("read", path))?);
    let (mut line, mut length) = (Vec::new(), 0);
    for number in 1u64.. {
        line.clear();
        let read =
            reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).map_err(cannot("read", path))? as u64;
        if line.last() != Some(&b'\n') && read < MAX_LINE_BYTES {
            break;
        }
        length += read;
        if !line.trim_ascii().is_empty() {
            take(serde_json::from_slice(&line).map_err(|error| {
                let error = Diagnostic::error(format!("line {number} of {} is damaged: {error}", path.display()));
                error.help("delete that line, and its kernels will be done again")
            })?)?;
        }
    }
    Ok(length)
}

pub(super) struct Folder {
    path: PathBuf,
    manifest: Manifest,
    plan: Plan,
    /// Locked while this lives.
    journal: File,
    pub ledger: Ledger,
}

impl Folder {
    /// Starts a campaign, or takes up the one that is there.
    pub fn open(path: &Path, wanted: &Manifest) -> Result<Self, Diagnostic> {
        fs::create_dir_all(path).map_err(cannot("create", path))?;
        let journal_path = path.join(JOURNAL);
        let is_taken = ["findings", "summary.md", "summary.json"].iter().any(|name| path.join(name).exists());
        if !is_campaign(path) && (is_taken || fs::metadata(&journal_path).is_ok_and(|journal| journal.len() > 0)) {
            let error = Diagnostic::error(format!(
                "{} has no {MANIFEST}, but has files that a campaign would replace",
                path.display()
            ));
            return Err(error.help("give --out another folder"));
        }
        let journal =
            File::options().append(true).create(true).open(&journal_path).map_err(cannot("write", &journal_path))?;
        // Some network file systems have no locks.
        if let Err(TryLockError::WouldBlock) = journal.try_lock() {
            let error = Diagnostic::error(format!("another campaign is running in {}", path.display()));
            return Err(error.help("give each shard a folder of its own, and join them with `wavetank merge`"));
        }
        let manifest = if is_campaign(path) { read_manifest(path)? } else { wanted.clone() };
        let other_llc = (manifest.llc != wanted.llc).then(|| ("--llc", manifest.llc.clone(), wanted.llc.clone()));
        if let Some((setting, there, here)) = manifest.difference(wanted).or(other_llc) {
            let message =
                format!("{} holds another campaign: {setting} is `{there}` there, and `{here}` here", path.display());
            return Err(Diagnostic::error(message).help("give --out another folder"));
        }
        let plan = manifest.plan().map_err(|why| Diagnostic::error(format!("cannot read {MANIFEST}: {why}")))?;
        let mut ledger = Ledger::default();
        let length = read_journal(&journal_path, |mut entry| {
            ledger.trim(&mut entry);
            ledger.add(entry);
            Ok(())
        })?;
        journal.set_len(length).map_err(cannot("write", &journal_path))?;
        let folder = Self { path: path.to_owned(), manifest, plan, journal, ledger };
        let text = serde_json::to_string_pretty(&folder.manifest).expect("its keys are strings") + "\n";
        folder.put(path, &[(MANIFEST, text)])?;
        folder.write_all()?;
        Ok(folder)
    }

    /// Makes an entry last. Gives the causes whose reproducer has changed, whose files are still to be written.
    pub fn record(&mut self, mut entry: Entry) -> Result<Vec<Cause>, Diagnostic> {
        self.ledger.trim(&mut entry);
        if entry.count > 0 || !entry.failures.is_empty() || !entry.opcodes.is_empty() {
            let line = serde_json::to_string(&entry).expect("its keys are strings") + "\n";
            self.journal.write_all(line.as_bytes()).map_err(cannot("write", &self.path.join(JOURNAL)))?;
        }
        Ok(self.ledger.add(entry))
    }

    pub fn write_finding(&self, cause: &Cause) -> Result<(), Diagnostic> {
        // The folder must never be ahead of the journal, even if the machine loses power.
        self.journal.sync_data().map_err(cannot("write", &self.path.join(JOURNAL)))?;
        let files = report::finding(&self.manifest, &self.plan, cause, &self.ledger.groups[cause]);
        self.put(&self.path.join("findings").join(cause.id()), &files)
    }

    pub fn write_all(&self) -> Result<Summary, Diagnostic> {
        let findings = self.path.join("findings");
        fs::create_dir_all(&findings).map_err(cannot("create", &findings))?;
        self.ledger.groups.keys().try_for_each(|cause| self.write_finding(cause))?;
        let summary = self.ledger.summary();
        self.put(
            &self.path,
            &[("summary.md", report::summary(&self.manifest, &summary)), ("summary.json", summary.to_json())],
        )?;
        Ok(summary)
    }

    /// Writes the files that differ. A full disk leaves the old ones, and a new folder appears whole or not at all.
    fn put(&self, folder: &Path, files: &[(&str, String)]) -> Result<(), Diagnostic> {
        let is_stale =
            |(name, text): &&(&str, String)| fs::read(folder.join(name)).ok().is_none_or(|old| old != text.as_bytes());
        let (stale, drafts) = (Vec::from_iter(files.iter().filter(is_stale)), self.path.join(DRAFTS));
        if stale.is_empty() {
            return Ok(());
        }
        let attempt = || {
            // What a killed run has left.
            let _ = fs::remove_dir_all(&drafts);
            fs::create_dir(&drafts)?;
            for (name, text) in &stale {
                let mut options = File::options();
                #[cfg(unix)]
                std::os::unix::fs::OpenOptionsExt::mode(
                    &mut options,
                    if name.ends_with(".sh") { 0o777 } else { 0o666 },
                );
                let mut file = options.write(true).create_new(true).open(drafts.join(name))?;
                file.write_all(text.as_bytes())?;
                file.sync_data()?;
            }
            if !folder.exists() {
                return fs::rename(&drafts, folder);
            }
            stale.iter().try_for_each(|(name, _)| fs::rename(drafts.join(name), folder.join(name)))?;
            fs::remove_dir(&drafts)
        };
        attempt().map_err(cannot("write in", folder))
    }
}

/// Joins campaigns, or shards of one, into `out`, which may hold some of them already. The parts are only read.
pub fn merge(parts: &[PathBuf], out: &Path) -> Result<Summary, Diagnostic> {
    let manifests = parts.iter().map(|part| read_manifest(part)).collect::<Result<Vec<_>, _>>()?;
    let mut first = manifests.first().ok_or_else(|| Diagnostic::error("there is nothing to merge"))?.clone();
    for (part, manifest) in parts.iter().zip(&manifests) {
        if let Some((setting, one, other)) = first.difference(manifest) {
            let (name, other_name) = (parts[0].display(), part.display());
            let error = Diagnostic::error(format!("{name} and {other_name} are not parts of one campaign"));
            return Err(error.note(format!("{setting} is `{one}` in the first, and `{other}` in the second")));
        }
    }
    // Each machine may have llc in another place.
    if is_campaign(out) {
        first.llc = read_manifest(out)?.llc;
    }
    let mut folder = Folder::open(out, &first)?;
    for part in parts {
        read_journal(&part.join(JOURNAL), |entry| folder.record(entry).map(drop))?;
    }
    folder.write_all()
}
