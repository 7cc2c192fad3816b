//! Changes that are more than edited lines.

use super::*;

/// Two tasks begin from what `prepare` has committed, and hand in their work in order. Gives the second's reply.
fn one_after_another(prepare: &str, first: &str, second: &str) -> (Scratch, Ran) {
    let scratch = project_with(prepare);
    scratch.create([job("a"), job("b")]);
    let hosts = [Host::begin(&scratch, "a", first), Host::begin(&scratch, "b", second)];
    hosts[0].done().ok();
    let reply = hosts[1].done();
    (scratch, reply)
}

#[test]
fn renames_deletions_modes_and_line_endings_merge() {
    let (scratch, reply) = one_after_another(
        r"seq 1 9 > moved; seq 11 19 > edited; seq 21 29 > gone; seq 31 39 > script
        printf 'a\r\n' > dos; printf 'a\n-\n-\n-\nz' > open; printf '\0old' > image",
        r"mv moved moved.2; echo 20 >> edited; rm gone; chmod +x script
        printf 'b\r\n' >> dos; printf 'A\n-\n-\n-\nz' > open; printf '\0new' > image",
        r"echo 10 >> moved; mv edited edited.2; rm gone; echo 40 >> script
        printf 'c\r\n' >> dos; printf 'a\n-\n-\n-\nZ' > open; chmod +x image",
    );
    reply.ok();
    scratch.sh("seq 1 10 | cmp - moved.2; seq 11 20 | cmp - edited.2; seq 31 40 | cmp - script");
    scratch.sh("for file in moved edited gone; do test ! -e $file; done; test -x script; test -x image");
    assert_eq!(scratch.read("dos"), "a\r\nb\r\nc\r\n");
    assert_eq!(scratch.read("open"), "A\n-\n-\n-\nZ");
    assert_eq!(scratch.read("image"), "\0new");
    scratch.nexus("gate r").ok();
    scratch.nexus("remove r").ok();
}

#[test]
fn binary_files_and_a_deletion_beside_an_edit_conflict() {
    let (scratch, reply) = one_after_another(
        r"printf '\0old' > image; seq 1 9 > gone; seq 11 19 > kept",
        r"printf '\0first' > image; rm gone; echo 20 >> kept",
        r"printf '\0second' > image; echo 10 >> gone; rm kept",
    );
    reply.exits(1).says("Its changes to gone, image, kept cannot be merged with those that task a made").says("+10");
    assert_eq!(scratch.read("image"), "\0first");
    assert_eq!(scratch.sh("git status --short").stdout, " D gone\n M image\n M kept\n?? made/a\n");
}
