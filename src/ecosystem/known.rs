//! The facts about each ecosystem.

pub(super) struct Ecosystem {
    /// The first whose signs all show is the project's test command.
    pub test_commands: &'static [TestCommand],
    /// The first whose files all exist rebuilds the project's dependencies.
    pub installers: &'static [Installer],
    /// The names of files that a tool generates from the manifests.
    pub lock_files: &'static [&'static str],
    /// The names of folders that dependencies are installed into.
    pub dependency_folders: &'static [&'static str],
    pub reports: Option<Reports>,
    /// Tests, fixtures and snapshots, written as in `.gitignore`.
    pub tests: &'static [&'static str],
    /// The files that configure a runner or its threshold of coverage, written likewise.
    pub test_settings: &'static [&'static str],
    /// A folder named `test` holds tests at any depth, except for these files, such as Django's `django/test`.
    pub code_in_test_folders: &'static [&'static str],
    pub mixed: &'static [Mixed],
    /// The names of programs that could switch tests off, in ways that cannot be picked out of them.
    pub build_scripts: &'static [&'static str],
}

/// Files that may hold tests or their settings among other things.
pub(super) struct Mixed {
    /// Each is the last parts of a path, or a file's name with one `*` in it.
    pub names: &'static [&'static str],
    pub format: Format,
}

pub(super) enum Format {
    Rust,
    /// Its docstrings may hold examples for `doctest`.
    Python,
    /// It may hold examples for `doctest` or rustdoc.
    Document,
    CargoToml,
    PackageJson,
    Pom,
    /// A makefile or a justfile.
    Make,
    /// The dotted keys of the test settings. A `*` stands for any table.
    Toml(&'static [&'static str]),
    /// The test settings, each a whole `[section]` or a name in any section.
    Ini(&'static [&'static str]),
    /// How the statements that are test settings begin, without white space.
    Braces(&'static [&'static str]),
    /// Product code has such names too. The whole file is a test if it has one of these words.
    TestIfItHas(&'static [&'static str]),
}

/// The JUnit files that a build tool writes without being asked.
pub(super) struct Reports {
    pub programs: &'static [&'static str],
    /// A folder with one of these files is a module.
    pub build_files: &'static [&'static str],
    /// Where the files go, in each module.
    pub folders: &'static [&'static str],
    /// The tool skips tests whose inputs have not changed, and leaves their reports as they are.
    pub are_reused: bool,
}

pub(super) struct TestCommand {
    pub signs: &'static [Sign],
    pub command: &'static str,
}

/// Something that can be seen at a project's root.
pub(super) enum Sign {
    File(&'static str),
    AnyFile(&'static [&'static str]),
    /// `package.json` has a `test` script of the project's own.
    TestScript,
    /// `Makefile` has a `test` target.
    TestTarget,
    /// The tests are written for Python's own runner, and none of these files asks for pytest.
    UnittestUnless(&'static [&'static str]),
}

/// Brings installed dependencies and the lock file in line with the manifests, and upgrades nothing.
pub(super) struct Installer {
    pub files: &'static [&'static str],
    pub commands: &'static [&'static str],
    /// The files that it reads. `**/NAME` is a file of that name in any folder.
    pub inputs: &'static [&'static str],
}

/// In a project of several languages, the earlier one gives the test command.
pub(super) const ECOSYSTEMS: [Ecosystem; 9] =
    [RUST, GO, GRADLE_WRAPPER, MAVEN, GRADLE, ELIXIR, JAVASCRIPT, PYTHON, OTHERS];

const NOTHING: Ecosystem = Ecosystem {
    test_commands: &[],
    installers: &[],
    lock_files: &[],
    dependency_folders: &[],
    reports: None,
    tests: &[],
    test_settings: &[],
    code_in_test_folders: &[],
    mixed: &[],
    build_scripts: &[],
};

pub(super) const CARGO_TEST_SETTINGS: &[&str] = &[
    "test",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "bin.*.test",
    "bin.*.harness",
    "profile.test",
];

const RUST: Ecosystem = Ecosystem {
    test_commands: &[TestCommand { signs: &[Sign::File("Cargo.toml")], command: "cargo test" }],
    installers: &[Installer {
        files: &["Cargo.toml", "Cargo.lock"],
        commands: &["cargo fetch"],
        inputs: &["**/Cargo.toml", "Cargo.lock"],
    }],
    lock_files: &["Cargo.lock"],
    dependency_folders: &["vendor"],
    tests: &["tests.rs", "**/proptest-regressions/**"],
    test_settings: &["nextest.toml", "{tarpaulin,.tarpaulin}.toml"],
    code_in_test_folders: &["**/src/**/test/**/*.rs"],
    mixed: &[
        Mixed { names: &["*.rs"], format: Format::Rust },
        Mixed { names: &["Cargo.toml"], format: Format::CargoToml },
        Mixed {
            names: &[".cargo/config.toml", ".cargo/config"],
            format: Format::Toml(&["target.*.runner", "profile.test", "alias.nextest"]),
        },
    ],
    ..NOTHING
};

const GO: Ecosystem = Ecosystem {
    // Without `-v`, Go reports only whole packages, and a test that no longer runs cannot be missed.
    test_commands: &[TestCommand { signs: &[Sign::File("go.mod")], command: "go test -v ./..." }],
    installers: &[Installer { files: &["go.mod"], commands: &["go mod tidy"], inputs: &["go.mod", "go.sum"] }],
    lock_files: &["go.sum", "go.work.sum"],
    dependency_folders: &["vendor"],
    tests: &["*_test.go", "**/testdata/**"],
    code_in_test_folders: &["**/test/**/*.go"],
    ..NOTHING
};

// A wrapper says more than a build file does: some projects keep both `pom.xml` and `build.gradle`.
const GRADLE_WRAPPER: Ecosystem = Ecosystem {
    test_commands: &[TestCommand { signs: &[Sign::File("gradlew")], command: "./gradlew test" }],
    ..NOTHING
};

pub(super) const MAVEN_TEST_PLUGINS: &[&str] = &["maven-surefire-plugin", "maven-failsafe-plugin"];
pub(super) const MAVEN_TEST_PROPERTIES: &[&str] = &[
    "skipTests",
    "skipITs",
    "test",
    "groups",
    "excludedGroups",
    "maven.test.skip",
    "maven.test.skip.exec",
    "maven.test.failure.ignore",
    "surefire.includes",
    "surefire.excludes",
    "testSourceDirectory",
];

// Maven and Gradle fetch what a build needs as part of it, so they have no installer.
const MAVEN: Ecosystem = Ecosystem {
    test_commands: &[
        TestCommand { signs: &[Sign::File("mvnw")], command: "./mvnw test" },
        TestCommand { signs: &[Sign::File("pom.xml")], command: "mvn test" },
    ],
    reports: Some(Reports {
        programs: &["mvn", "mvnw"],
        build_files: &["pom.xml"],
        folders: &["target/surefire-reports", "target/failsafe-reports"],
        are_reused: false,
    }),
    tests: &["**/src/it/**"],
    code_in_test_folders: &["**/src/main/**/test/**"],
    mixed: &[
        Mixed { names: &["pom.xml"], format: Format::Pom },
        Mixed {
            names: &[".mvn/maven.config"],
            format: Format::TestIfItHas(&["-DskipTests", "-Dmaven.test.", "-Dtest=", "--fail-never"]),
        },
    ],
    ..NOTHING
};

const GRADLE: Ecosystem = Ecosystem {
    test_commands: &[TestCommand {
        signs: &[Sign::AnyFile(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"])],
        command: "gradle test",
    }],
    lock_files: &["gradle.lockfile"],
    reports: Some(Reports {
        programs: &["gradle", "gradlew"],
        build_files: &["build.gradle", "build.gradle.kts"],
        folders: &["build/test-results"],
        are_reused: true,
    }),
    tests: &["**/src/*Test/{java,kotlin,groovy,resources}/**", "**/src/testFixtures/**"],
    mixed: &[Mixed {
        names: &["*.gradle", "*.gradle.kts"],
        format: Format::Braces(&[
            "test{",
            "test.",
            "tasks.test",
            "tasks.named(\"test\"",
            "tasks.named<Test>",
            "tasks.getByName(\"test\"",
            "tasks.getByName<Test>",
            "tasks.withType(Test)",
            "tasks.withType<Test>",
            "gradle.startParameter.excludedTaskNames",
        ]),
    }],
    ..NOTHING
};

const ELIXIR: Ecosystem = Ecosystem {
    test_commands: &[TestCommand { signs: &[Sign::File("mix.exs")], command: "mix test" }],
    lock_files: &["mix.lock"],
    dependency_folders: &["deps"],
    build_scripts: &["mix.exs"],
    ..NOTHING
};

/// Each is a command, and the key in `package.json` that configures it.
pub(super) const JAVASCRIPT_RUNNERS: &[&str] = &["jest", "vitest", "mocha", "ava", "tap", "jasmine", "c8", "nyc"];
/// `npm init` writes a test script that only says this.
pub(super) const NO_TEST_SCRIPT: &str = "no test specified";

const JAVASCRIPT: Ecosystem = Ecosystem {
    test_commands: &[
        TestCommand { signs: &[Sign::TestScript, Sign::File("pnpm-lock.yaml")], command: "pnpm test" },
        TestCommand { signs: &[Sign::TestScript, Sign::File("yarn.lock")], command: "yarn test" },
        TestCommand { signs: &[Sign::TestScript, Sign::AnyFile(&["bun.lock", "bun.lockb"])], command: "bun run test" },
        TestCommand { signs: &[Sign::TestScript], command: "npm test" },
    ],
    installers: &[
        // Where `CI` is set, pnpm and later versions of Yarn refuse to change a lock file unless told to.
        Installer {
            files: &["package.json", "pnpm-lock.yaml"],
            commands: &["pnpm install --no-frozen-lockfile"],
            inputs: &["**/package.json", "pnpm-workspace.yaml", "pnpm-lock.yaml"],
        },
        Installer {
            files: &["package.json", "yarn.lock", ".yarnrc.yml"],
            commands: &["yarn install --no-immutable"],
            inputs: &["**/package.json", "yarn.lock"],
        },
        Installer {
            files: &["package.json", "yarn.lock"],
            commands: &["yarn install"],
            inputs: &["**/package.json", "yarn.lock"],
        },
        Installer {
            files: &["package.json", "bun.lock"],
            commands: &["bun install"],
            inputs: &["**/package.json", "bun.lock"],
        },
        Installer {
            files: &["package.json", "bun.lockb"],
            commands: &["bun install"],
            inputs: &["**/package.json", "bun.lockb"],
        },
        Installer {
            files: &["package.json", "npm-shrinkwrap.json"],
            commands: &["npm install --no-audit --no-fund"],
            inputs: &["**/package.json", "npm-shrinkwrap.json"],
        },
        Installer {
            files: &["package.json", "package-lock.json"],
            commands: &["npm install --no-audit --no-fund"],
            inputs: &["**/package.json", "package-lock.json"],
        },
        // A project that keeps no lock file is not given one.
        Installer {
            files: &["package.json"],
            commands: &["npm install --no-audit --no-fund --no-package-lock"],
            inputs: &["**/package.json"],
        },
    ],
    lock_files: &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"],
    dependency_folders: &["node_modules", "bower_components", ".yarn"],
    tests: &[
        "*.{test,spec,test-d}.{js,jsx,cjs,mjs,ts,tsx,cts,mts}",
        "/test.{js,cjs,mjs,ts}",
        "/spec/**/*.{js,mjs,ts}",
        "/cypress/**",
        "**/{__tests__,__mocks__,__snapshots__,__fixtures__}/**",
    ],
    test_settings: &[
        "{jest,vitest,playwright,cypress,ava,nyc}.{config,setup,workspace}.*",
        "{.c8rc,.nycrc}*",
        "{.mocharc,karma.conf,setupTests}.*",
    ],
    mixed: &[
        Mixed { names: &["package.json"], format: Format::PackageJson },
        Mixed { names: &["vite.config.*"], format: Format::Braces(&["test:{"]) },
        Mixed { names: &[".npmrc"], format: Format::Ini(&["script-shell", "node-options", "if-present"]) },
        Mixed { names: &["bunfig.toml"], format: Format::Toml(&["test"]) },
        Mixed {
            names: &["test.js", "test.mjs", "test.cjs", "test.ts", "test-*.js", "*-test.js", "*_test.js", "*_test.ts"],
            format: Format::TestIfItHas(&["node:test", "describe(", "expect(", "assert.", "assert("]),
        },
    ],
    ..NOTHING
};

const PYTHON_PROJECT: Sign = Sign::AnyFile(&["pyproject.toml", "pytest.ini", "setup.py", "tox.ini", "conftest.py"]);

const PYTHON: Ecosystem = Ecosystem {
    test_commands: &[
        TestCommand {
            signs: &[Sign::UnittestUnless(&[
                "pyproject.toml",
                "pytest.ini",
                "setup.py",
                "tox.ini",
                "requirements.txt",
                "requirements-dev.txt",
            ])],
            command: "python3 -m unittest discover -s tests",
        },
        TestCommand { signs: &[PYTHON_PROJECT, Sign::File(".venv/bin/python")], command: ".venv/bin/python -m pytest" },
        TestCommand {
            signs: &[PYTHON_PROJECT, Sign::File(".venv/Scripts/python.exe")],
            command: ".venv/Scripts/python.exe -m pytest",
        },
        TestCommand { signs: &[PYTHON_PROJECT, Sign::File("uv.lock")], command: "uv run pytest" },
        TestCommand { signs: &[PYTHON_PROJECT, Sign::File("poetry.lock")], command: "poetry run pytest" },
        TestCommand { signs: &[PYTHON_PROJECT], command: "python3 -m pytest" },
    ],
    installers: &[
        // Without `--inexact`, uv would remove the extras and the tools that a person has installed.
        Installer {
            files: &["pyproject.toml", "uv.lock"],
            commands: &["uv sync --inexact"],
            inputs: &["**/pyproject.toml", "uv.lock"],
        },
        // `poetry install` refuses a stale lock file. Since Poetry 2, `poetry lock` keeps the locked versions.
        Installer {
            files: &["pyproject.toml", "poetry.lock"],
            commands: &["poetry lock", "poetry install"],
            inputs: &["pyproject.toml", "poetry.lock"],
        },
        // Without a virtualenv in the project, pip would install into the person's own Python.
        Installer {
            files: &[".venv/bin/pip", "requirements.txt", "requirements-dev.txt"],
            commands: &[".venv/bin/python -m pip install -r requirements.txt -r requirements-dev.txt"],
            inputs: &["requirements.txt", "requirements-dev.txt"],
        },
        Installer {
            files: &[".venv/bin/pip", "requirements.txt"],
            commands: &[".venv/bin/python -m pip install -r requirements.txt"],
            inputs: &["requirements.txt"],
        },
        Installer {
            files: &[".venv/Scripts/pip.exe", "requirements.txt"],
            commands: &[".venv\\Scripts\\python.exe -m pip install -r requirements.txt"],
            inputs: &["requirements.txt"],
        },
    ],
    lock_files: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"],
    dependency_folders: &[".venv", "venv", "site-packages", "__pypackages__"],
    tests: &["/{test,tests,test_*,*_test}.py"],
    test_settings: &[
        "conftest.py",
        ".coveragerc",
        "{pytest,.pytest}.{ini,toml}",
        "noxfile.py",
        // Python would load these in place of the runner, or before it.
        "/{pytest,unittest,sitecustomize}.py",
        "/{pytest,unittest}/__main__.py",
        "/{pytest,unittest}/__init__.py",
    ],
    code_in_test_folders: &["**/test/**/*.py"],
    mixed: &[
        Mixed {
            names: &["pyproject.toml"],
            format: Format::Toml(&[
                "tool.pytest",
                "tool.coverage",
                "tool.poe.tasks.test",
                "tool.pdm.scripts.test",
                "tool.hatch.envs.*.scripts.test",
                "tool.tox.env_run_base.commands",
            ]),
        },
        Mixed { names: &["setup.cfg"], format: Format::Ini(&["[tool:pytest]", "[coverage:run]", "[coverage:report]"]) },
        Mixed {
            names: &["tox.ini"],
            format: Format::Ini(&["[pytest]", "[coverage:run]", "[coverage:report]", "commands", "ignore_outcome"]),
        },
        Mixed {
            names: &["test_*.py", "*_test.py"],
            format: Format::TestIfItHas(&["def test", "class Test", "TestCase", "import pytest", ">>> "]),
        },
        Mixed { names: &["test.py", "tests.py"], format: Format::TestIfItHas(&["TestCase)", "import pytest"]) },
        Mixed { names: &["*.py"], format: Format::Python },
    ],
    build_scripts: &["setup.py"],
    ..NOTHING
};

/// Programs whose first argument is a script.
pub(super) const INTERPRETERS: &[&str] = &["sh", "bash", "node", "tsx", "ts-node", "python", "python3", "ruby", "perl"];
/// A script that the test command runs is a test if its path has one of these words.
pub(super) const DRIVER_WORDS: &[&str] = &["test", "tests", "check", "checks", "verify", "validate", "smoke"];

/// The options and settings whose value says how a runner shows its results.
pub(super) const REPORTER_OPTIONS: &[&str] = &[
    "reporter",
    "reporters",
    "-R",
    "--reporter",
    "--reporters",
    "--reporter-option",
    "--reporter-options",
    "--test-reporter",
    "--test-reporter-destination",
];
/// The flags that say how much of them it shows, or in which form.
pub(super) const VERBOSITY_FLAGS: &[&str] = &["-q", "-qq", "--quiet", "-v", "-vv", "--verbose", "-json", "--json"];
/// A line with all the words of one of these, in lower case, says that too little of the code was run.
pub(super) const LOW_COVERAGE: &[&[&str]] = &[
    &["coverage", "threshold"],
    &["coverage", "fail-under"],
    &["coverage", "not reached"],
    &["coverage", "not been met"],
];
/// Likewise for a lint that finds code which nothing uses. rustc's mere warnings have no `error`.
pub(super) const UNUSED_CODE: &[&[&str]] = &[
    &["error", " never used"],
    &["error", " never read"],
    &["error", " never constructed"],
    &["error", ": unused import"],
    &[" is unused"],
    &["unused ", "% confidence"],
    &["unused exports"],
    &["unused files"],
];
/// How a line begins that makes the next function a test.
pub(super) const TEST_MARKERS: &[&str] = &["#[test]", "#[tokio::test", "#[rstest", "@Test", "@ParameterizedTest"];
/// How a line begins that defines a test by its title.
pub(super) const TEST_CALLS: &[&str] = &["it(", "test(", "it.each", "test.each"];
/// Part of a line that may keep a test from running.
pub(super) const SKIP_WORDS: &[&str] =
    &["skip", "Skip", "xfail", "xit(", "xdescribe(", "todo", "#[ignore", "@Disabled", "@Ignore"];
/// The extensions of files that are read, and not run.
pub(super) const DATA_EXTENSIONS: &[&str] = &[
    "json", "jsonl", "ndjson", "csv", "tsv", "txt", "xml", "yaml", "yml", "toml", "ini", "log", "dat", "bin", "png",
    "jpg", "gif", "pdf", "zip", "gz", "db", "sqlite", "parquet",
];

/// What all languages share, Make, and the files of C, Ruby, PHP, Swift, Dart and .NET.
const OTHERS: Ecosystem = Ecosystem {
    test_commands: &[TestCommand { signs: &[Sign::TestTarget], command: "make test" }],
    lock_files: &[
        "Gemfile.lock",
        "composer.lock",
        "Package.resolved",
        "Podfile.lock",
        "pubspec.lock",
        "packages.lock.json",
    ],
    dependency_folders: &["vendor", "Pods"],
    tests: &[
        "/{test,e2e,fixtures}/**",
        "**/{tests,Tests,*.Tests,test_data,test-data}/**",
        "*.{snap,bats,golden,expected}",
        "{expected,*[._-]expected,expected[_-]*,golden,*.approved}.{txt,json,csv,tsv,xml,yaml,yml,html,out}",
        "**/{golden,goldens}/**",
        "{test,tests,run_tests,run-tests,runtests,test_*,*_test}.sh",
        "*_{test,spec}.{c,cc,cpp,rb,exs,dart}",
        "/spec/**/*.rb",
        // These overrule every pattern before them: a list of dependencies is code, and so is a page of a manual.
        "!requirements*.txt",
        "!/{doc,docs}/**/*.{md,mdx,rst}",
    ],
    test_settings: &[".rspec", ".simplecov", "phpunit.xml*"],
    mixed: &[
        Mixed { names: &["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"], format: Format::Make },
        Mixed { names: &["*.md", "*.rst", "*.txt"], format: Format::Document },
    ],
    build_scripts: &["CMakeLists.txt", "meson.build", "Rakefile", "composer.json"],
    ..NOTHING
};
