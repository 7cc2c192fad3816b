//! What the answers add up to.

use super::*;
use crate::support::with;

fn scanner() -> (Scratch, String) {
    let project = site();
    let mut definition = definition();
    definition["answer"]["fields"]["risk"] = json!({ "type": "enum", "values": ["low", "high", "dire"] });
    definition["tally"] = json!({ "rate": "done", "counts": ["risk"], "numbers": ["words"], "quotes": { "note": 1 }, "groupBy": ["tone"] });
    project.write("swarm/pages.json", definition.to_string());
    let warm = |id| with(unit(id), json!({ "tone": "warm" }));
    set_units(&project, [warm("a"), unit("b"), warm("c"), unit("d"), unit("e")]);
    let run = init(&project);
    (project, run)
}

#[test]
fn valid_answers_are_counted_overall_and_by_group() {
    let (project, run) = scanner();
    answer(&project, &run, json!({ "id": "a", "done": true, "words": 10, "risk": "low", "note": " " }));
    answer(
        &project,
        &run,
        json!({ "id": "b", "done": true, "words": 100, "risk": "low", "note": "<b>a|b</b>\n# Big" }),
    );
    answer(&project, &run, json!({ "id": "c", "done": false, "words": 15, "risk": "high", "note": "Short." }));
    answer(&project, &run, json!({ "id": "d", "done": true, "words": -1 }));
    let printed = project.nexus(&format!("swarm tally {run} --json")).ok().json();
    let tally = read_json(&project, &run, "tally.json");
    assert_eq!(printed, with(tally.clone(), json!({ "report": project.path(&file(&run, "tally.md")) })));

    let measure = |all, warm, plain| json!({ "all": all, "groups": { "tone": { "warm": warm, "plain": plain } } });
    let skipped =
        json!([{ "unit": "d", "reason": "words must be at least 0" }, { "unit": "e", "reason": "no answer file" }]);
    assert_eq!(tally["units"], json!({ "total": 5, "valid": 3, "accepted": 0, "skipped": skipped }));
    let rate = measure(
        json!({ "yes": 2, "of": 3, "rate": 0.6667 }),
        json!({ "yes": 1, "of": 2, "rate": 0.5 }),
        json!({ "yes": 1, "of": 1, "rate": 1 }),
    );
    assert_eq!(tally["rate"], with(rate, json!({ "field": "done" })));
    let counts = |low, high| json!({ "low": low, "high": high, "dire": 0 });
    assert_eq!(tally["counts"]["risk"], measure(counts(2, 1), counts(1, 1), counts(1, 0)));
    let numbers = measure(
        json!({ "count": 3, "median": 15, "mean": 41.6667, "min": 10, "max": 100 }),
        json!({ "count": 2, "median": 12.5, "mean": 12.5, "min": 10, "max": 15 }),
        json!({ "count": 1, "median": 100, "mean": 100, "min": 100, "max": 100 }),
    );
    assert_eq!(tally["numbers"]["words"], numbers);
    let (b, c) = (json!([{ "unit": "b", "text": "<b>a|b</b>\n# Big" }]), json!([{ "unit": "c", "text": "Short." }]));
    assert_eq!(tally["quotes"]["note"], with(measure(b.clone(), c, b), json!({ "keep": 1 })));

    let report = project.read(&file(&run, "tally.md"));
    let parts = [
        DISCLOSURE,
        "3 of 5 units counted; 2 skipped.",
        "| All | 2 | 3 | 66.7% |",
        "| `tone` = warm | 1 | 1 | 0 |",
        r"- `b`: \<b\>a\|b\</b\> \# Big",
        "| All | 3 | 15 | 41.6667 | 10 | 100 |",
    ];
    let places = parts.map(|part| report.find(part).unwrap_or_else(|| panic!("no {part:?} in:\n{report}")));
    assert!(places.is_sorted(), "{report}");
    assert_eq!(read_json(&project, &run, "run.json")["status"], "tallied");
}

#[test]
fn no_answers_give_nulls_and_huge_ones_do_not_overflow() {
    let (project, run) = scanner();
    let tally = || project.nexus(&format!("swarm tally {run} --json")).ok().json();
    assert_eq!(tally()["rate"]["all"], json!({ "yes": 0, "of": 0, "rate": null }));
    assert_eq!(
        tally()["numbers"]["words"]["all"],
        json!({ "count": 0, "median": null, "mean": null, "min": null, "max": null })
    );
    ["a", "b"].into_iter().for_each(|id| answer(&project, &run, json!({ "id": id, "done": true, "words": 1e308 })));
    assert_eq!(
        tally()["numbers"]["words"]["all"],
        json!({ "count": 2, "median": 1e308, "mean": 1e308, "min": 1e308, "max": 1e308 })
    );
}
