use super::{outline, read};

#[test]
fn outermost_boxes_are_tasks_and_what_surrounds_them_is_context() {
    let text = "\
---
title: x
---
# Roadmap
## Legend
- [ ] Not begun
## Export
Keep it streaming.
<!-- - [ ] Hidden -->
```
- [ ] Code
```
- Formats
  - [ ] **Add CSV** in `__init__.py`,
    with Vec<T>
    - Quote commas <!-- or not -->
    - [ ] It has a header
    - [x] It has rows
- [x](https://example.com) is a link
- [x] Done
  - [ ] Left over
- [-] Given up
- [ ] ~~Struck~~ (not needed)
- [~] Begun
- [ ]
";
    let written = read("docs/todo.md", text);
    assert_eq!(outline(&written), ["Add CSV in `__init__.py`, with Vec<T>", "Begun"]);
    let objective = "\
Add CSV in `__init__.py`, with Vec<T>

- Quote commas
- [ ] It has a header
- [x] It has rows";
    let context = "\
This is one item of the checklist in docs/todo.md, under \"Roadmap > Export > Formats\". \
Do only this item, and leave the checklist as it is. It says there:

> Keep it streaming.";
    assert_eq!([&written.items[0].objective, &written.items[0].context], [objective, context]);
    assert_eq!(written.items[0].acceptance, ["It has a header"]);
    assert_eq!((written.name.as_str(), written.finished), ("Roadmap", 3));
    assert_eq!(written.notes, ["Skipped as ticked, with the open boxes under them: \"Done\"."]);
}

#[test]
fn numbers_and_phases_give_an_order_that_passes_through_finished_items() {
    let order = |text| outline(&read("todo.md", text));
    assert_eq!(order("1. [ ] A\n2. [x] B\n3. [ ] C\n\n- [ ] D"), ["A", "C < A", "D"]);
    assert_eq!(order("# Phase 1\n- [ ] A\n- [ ] B\n# Phase 2\n- [x] C\n# Phase 3\n- [ ] D"), ["A", "B", "D < A, B"]);
    assert_eq!(order("## 1. Code\n- [ ] 1.1 A\n- [ ] 1.2 B\n## 2. Docs\n- [ ] 2.1 C"), ["A", "B < A", "C < B"]);
    assert_eq!(order("## Code\n- [ ] A\n## Docs\n- [ ] T1000 support\n- [ ] C"), ["A", "T1000 support", "C"]);
}

#[test]
fn ids_are_unique_and_stay_when_other_items_are_ticked_or_inserted() {
    let ids = |text: &str| read("todo.md", text).items.iter().map(|item| item.id.to_string()).collect::<Vec<_>>();
    let text = "## API\n- [ ] Add the tests\n- [ ] Add the tests\n- [ ] 翻訳する\n## CLI\n- [ ] Add the tests\n";
    let before = ids(text);
    assert!(before[0].starts_with("add-tests-") && before[2] == "item", "{before:?}");
    assert_eq!(before.iter().collect::<std::collections::HashSet<_>>().len(), 4);
    let after = ids(&format!("## Docs\n- [ ] Add the tests\n{}", text.replacen("[ ]", "[x]", 1)));
    assert_eq!(after[1..], before[1..]);
    assert_eq!(ids(&text.replace("API", "API ✅")), before);
}

#[test]
fn two_wide_phases_keep_their_order_with_few_dependencies() {
    let phase = |number| format!("# Phase {number}\n{}", "- [ ] Work\n".repeat(200));
    let written = read("todo.md", &(phase(1) + &phase(2)));
    let (first, second) = written.items.split_at(200);
    assert!(first.iter().all(|item| item.depends_on.is_empty()));
    for item in second {
        let queues = second.iter().any(|other| item.depends_on == [other.id.clone()]);
        assert!(queues || item.depends_on.len() == first.len());
    }
    assert!(second.iter().map(|item| item.depends_on.len()).sum::<usize>() < 10 * written.items.len());
}
