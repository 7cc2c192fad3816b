//! Paths, ids, digests and encodings.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn a_path_has_one_spelling() {
    for (text, plain) in
        [("./a", "a"), ("a/", "a"), ("a//./b", "a/b"), ("./", "."), ("com0/console/a b", "com0/console/a b")]
    {
        assert_eq!((path(text).as_str(), path(text).is_root()), (plain, plain == "."));
    }
    let long = path(&"x".repeat(2000));
    let short = path("a/b1");
    assert_eq!((AsRef::<str>::as_ref(&long).len(), short.as_ref()), (2000, std::path::Path::new("a/b1")));
}

#[test]
fn a_path_that_could_leave_the_project_or_differ_by_platform_is_refused() {
    let cases: [(&[&str], _); 9] = [
        (&[""], "must not be empty"),
        (&["/etc"], "must be relative"),
        (&["..", "a/../b"], "must not contain .."),
        (&["a\\b"], "must use /"),
        (&["src/*.rs", "a?"], "not a pattern"),
        (&["C:/a", "a\nb", "a|b", "a\"b", "<a>"], "control characters"),
        (&["a./b", "a "], "ends in a dot or a space"),
        (&["NUL", "a/con.txt", "COM1", "lpt9.a.b", "aux", "prn"], "Windows reserves"),
        (&[&"é".repeat(1001)], "at most 2000 bytes"),
    ];
    for (texts, fault) in cases {
        for text in texts {
            assert!(text.parse::<RelPath>().unwrap_err().contains(fault), "{text}");
        }
    }
}

fn paths() -> impl Strategy<Value = Vec<RelPath>> {
    proptest::collection::vec("[aAb](-b)?(/[aAb]){0,2}".prop_map(|text| path(&text)), 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn overlaps_and_nestings_agree_with_comparing_every_pair(paths in paths()) {
        let within = |inner: &RelPath, outer: &RelPath| {
            format!("{inner}/").to_lowercase().starts_with(&format!("{outer}/").to_lowercase())
        };
        let mut nested = vec![false; paths.len()];
        nestings(paths.iter().zip(0..), |(outer, _), (inner, &index): (_, &usize)| nested[index] = within(inner, outer));
        for (index, path) in paths.iter().enumerate() {
            let outer = |(at, other): (usize, &RelPath)| within(path, other) && (at < index || !within(other, path));
            assert_eq!(nested[index], paths.iter().enumerate().any(outer), "{path}");
            for other in &paths { assert_eq!(path.overlaps(other), within(path, other) || within(other, path)); }
        }
    }
}

#[test]
fn an_id_is_safe_as_a_file_name_and_as_an_argument() {
    assert!(["a", "_0-z", &"x".repeat(64)].iter().all(|id| id.parse::<TaskId>().is_ok()));
    assert!(["", "A", "a.b", "a/b", "é", "-a", &"x".repeat(65)].iter().all(|id| id.parse::<TaskId>().is_err()));
}

#[test]
fn a_slip_is_a_few_edits_or_a_shortening() {
    let cases = [
        ("scpe", Some("scope")),
        ("skpe", None),
        ("skopy", Some("scope")),
        ("skipy", None),
        ("MAX_attempts", Some("maxAttempts")),
        ("attempts", Some("maxAttempts")),
        ("maxa", Some("maxAttempts")),
        ("max", None),
    ];
    for (word, meant) in cases {
        assert_eq!(closest(word, ["scope", "maxAttempts"]), meant, "{word}");
    }
    let long = "x".repeat(102);
    assert_eq!([100, 101, 102].map(|length| closest(&long[..length], [&*long]).is_some()), [true, false, false]);
}

#[test]
fn a_digest_is_sha_256_in_hex() {
    let hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(format!("{0} {0:?}", Digest::of("abc")), format!("{hex} {hex}"));
    assert_eq!((hex.parse(), hex[1..].parse::<Digest>().is_err()), (Ok(Digest::of("abc")), true));
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    for saved in [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\x00", b"\xfe\xff\x00\xe9"] {
        assert_eq!(json::decode(saved).as_deref(), Some("é"));
    }
    assert_eq!((json::decode(b"\xe9"), json::decode(b"\xff\xfe\xe9")), (None, None));
}
