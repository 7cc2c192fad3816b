//! Listings, blobs, times and the names of refusals.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::world::entry;
use super::*;
use crate::plan::Digest;

fn tree() -> impl Strategy<Value = BTreeMap<String, Entry>> {
    let kind = proptest::sample::select(&[Kind::File, Kind::Executable, Kind::Link, Kind::Unreadable][..]);
    let entry = (kind, "[01]").prop_map(|(kind, text)| Entry { kind, ..entry(&text) });
    proptest::collection::btree_map("[aé /.]{1,2}", entry, 0..12)
}

proptest! {
    #![proptest_config(super::properties::config())]

    #[test]
    fn a_listing_behaves_like_a_map_of_its_files(ours in tree(), theirs in tree()) {
        let list = |tree: &BTreeMap<String, Entry>| Listing::of(tree.clone().into_iter().rev().chain(tree.clone()).collect());
        let (listing, paths) = (list(&ours), ours.keys().chain(theirs.keys()).cloned().collect::<BTreeSet<_>>());
        assert!(listing.entries().eq(ours.iter().map(|(path, entry)| (path.as_str(), *entry))));
        paths.iter().for_each(|path| assert_eq!(listing.get(path), ours.get(path).copied()));
        assert!(listing.differences(&list(&theirs)).iter().eq(paths.iter().filter(|it| ours.get(*it) != theirs.get(*it))));
        assert!(listing.unreadable().iter().eq(ours.keys().filter(|path| ours[*path].kind == Kind::Unreadable)));
        let chosen = Listing::of_paths(theirs.keys().map(String::as_str), &listing);
        paths.iter().for_each(|it| assert_eq!(chosen.find(it), theirs.get(it).map(|_| ours.get(it).copied())));
        assert_eq!(listing.blob() == list(&theirs).blob(), ours == theirs);
    }
}

#[test]
fn the_stored_forms_of_evidence_do_not_drift() {
    assert_eq!(Listing::of(vec![("a b", entry(""))]).0, format!("f {} a b\n", Digest::of("")));
    let (short, long) = ("x".repeat(256), "x".repeat(257));
    assert_eq!((Blob::of(&short), Blob::of(&long)), (Blob::Text(short), Blob::Sha256(Digest::of(long))));
    let zero = Digest::default();
    assert_eq!(Basis::default().fingerprint(), Digest::of(format!(r#"["{zero}",{{"text":""}},"{zero}"]"#)));
}

#[test]
fn a_pass_rests_on_its_listings_and_its_checks_output() {
    let world = needing(Step::Act(Action::Accept), json!({"shared": ["lock"]}));
    let mut pass = world.runs[0].verification(0).unwrap().clone();
    let captured = |text, observed_bytes| Captured { text: Blob::of(text), captured_bytes: 3, observed_bytes };
    let (stdout, stderr) = (captured("out", 3), captured("err", 9));
    assert!(stdout.is_complete() && !stderr.is_complete());
    pass.checks[0].ending = Ending { stdout, stderr, ..exit(0) };
    let listed = |paths| world.disk.listing(paths).blob();
    let expected = [Blob::of("out"), Blob::of("err"), listed(&world.task("a").scope), listed(&world.task("a").shared)];
    assert!(pass.blobs().eq(&expected));
}

#[test]
fn a_message_names_ten_things_and_counts_the_rest() {
    let numbers: Vec<_> = (0..12).collect();
    assert_eq!(named(&numbers[..10]), "0, 1, 2, 3, 4, 5, 6, 7, 8, 9");
    assert_eq!(named(&numbers), "0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more");
}

#[test]
fn times_are_utc_to_the_millisecond_and_never_run_backwards() {
    assert_eq!(json!(Time(86_400_000)), "1970-01-02T00:00:00.000Z");
    assert_eq!(serde_json::from_value::<Time>(json!("1970-01-01T01:00:01.5+01:00")).unwrap(), Time(1500));
    assert_eq!([Time(5), Time(-5)].map(Tick::of_old_time), [Tick(5), Tick(0)]);
    assert_eq!(Time(3).milliseconds_since(Time(9)), 0);
}

#[test]
fn refusals_have_their_documented_codes() {
    let codes = [Refusal::Capacity, Refusal::NoRoundsLeft, Refusal::Stale(Stale::Amended), Refusal::WrongBackend];
    assert_eq!(codes.map(|refusal| refusal.code()), ["capacity", "limit-reached", "stale", "wrong-identity"]);
}
