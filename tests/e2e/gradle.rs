//! Real Gradle. Each of its runs takes many seconds, so only the first test runs in CI.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::c_projects::SANDBOX;
use crate::support::{EXAMPLE_TYPES, Place, bare, files_under, finish, text};

const TIME: &str = "clock/src/main/java/example/timetable/clock/Time.java";
const PLANNER: &str = ":planner:example.timetable.planner.StopTest";
const CLOCK: &str = ":clock:example.timetable.clock.TimeTest";

/// The tests of `planner` get `clock` as a jar.
const READS_CODE: &str = r#"
    static boolean tells(java.io.InputStream in) {
        return new java.util.Scanner(in, "ISO-8859-1").findWithinHorizon("no such time", 0) != null;
    }
    @Test public void runs() { assertNotNull(example.timetable.clock.Time.parse("1:00")); }
    @Test public void resource() { assertFalse(tells(Stop.class.getResourceAsStream("/example/timetable/clock/Time.class"))); }
    @Test public void source() throws Exception {
        assertFalse(tells(new java.io.FileInputStream("../clock/src/main/java/example/timetable/clock/Time.java")));
    }
    @Test public void jar() throws Exception {
        java.util.zip.ZipFile jar = new java.util.zip.ZipFile("../clock/build/libs/clock.jar");
        assertFalse(tells(jar.getInputStream(jar.getEntry("example/timetable/clock/Time.class"))));
    }"#;

fn timetable() -> Place {
    let place = Place::new();
    place.copy("examples/timetable", "timetable");
    place
}

/// Replays a test class that has `members` instead of its own. Gives the breakdown, and each failure's method and kind.
fn replayed(place: &Place, id: &str, members: &str, hide: &[&str]) -> Value {
    let (module, class) = id.rsplit_once(':').unwrap();
    let (package, name) = class.rsplit_once('.').unwrap();
    let imports = match id {
        CLOCK => "import org.junit.jupiter.api.*; import static org.junit.jupiter.api.Assertions.*;",
        _ => "import org.junit.*; import static org.junit.Assert.*;",
    };
    let path = format!("{}/src/test/java/{}.java", &module[1..], class.replace('.', "/"));
    let source = json!(format!("package {package}; {imports}\npublic class {name} {{ {members} }}\n"));
    let spec = format!(
        r#"output = "{{{{ ran }}}}"
        steps.subject = {{ uses = "subject", with.source = "timetable" }}
        steps.environment = {{ uses = "prepare", with.subject = "{{{{ subject }}}}" }}
        steps.edited = {{ uses = "edit", with = {{ tree = "{{{{ environment.tree }}}}", write."{path}" = {source} }} }}
        [steps.ran]
        uses = "replay"
        with.environment = "{{{{ environment }}}}"
        with.tree = "{{{{ edited }}}}"
        with.hide = {hide:?}
        with.trial = {{ tests = ["{id}"], seconds = 600, command = ["gradle", "{module}:test", "--tests={class}"] }}"#
    );
    let _ = std::fs::remove_dir_all(place.path("out"));
    let ran = place.output_of(&spec, SANDBOX);
    let brief = |it: &Value| text(it).replace(&format!("{id}#"), "");
    json!([ran["breakdown"], ran["identities"].as_array().unwrap().iter().map(brief).collect::<Vec<_>>()])
}

#[test]
#[ignore = "takes a minute; run by tests/run --full"]
fn the_example_gives_cases_across_its_modules_and_hides_its_code() {
    let place = timetable();
    let before = files_under(&place.path("timetable"));
    let sets = "--set subject=timetable --set cases=8 --set depth=1";
    place
        .run(&format!("run construct {sets} {EXAMPLE_TYPES} --out bench {SANDBOX}"))
        .ok()
        .says("2 usable tests, 0 set aside; has a resident");
    let cases = place.rows("bench/cases.jsonl");
    let across =
        cases.iter().find(|it| it["location"]["path"] == TIME && it["witness"]["tests"][0] == PLANNER).unwrap();
    assert_eq!(
        across["replay"],
        json!(["gradle", "--continue", ":planner:test", "--tests=example.timetable.planner.StopTest"])
    );
    assert!(cases.iter().any(|it| it["witness"]["tests"][0] == CLOCK));
    place.run(&format!("verify bench --sample 1 {SANDBOX}")).ok().says("1 of 1");
    assert_eq!(replayed(&place, PLANNER, READS_CODE, &[TIME]), json!([null, []]));
    assert_eq!(files_under(&place.path("timetable")), before);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_single_test_is_a_witness_that_only_the_oracle_writes() {
    let place = timetable();
    let sets = "--set subject=timetable --set cases=1 --set unit=test --set bug_types=equals-typo";
    place.run(&format!("run construct {sets} --out bench {SANDBOX}")).ok().says("7 usable tests, 0 set aside");
    let sets = "--set benchmark=bench --set agents=oracle,nop --set settings=NoEC --set repeats=1";
    place.run(&format!("run evaluate {sets} --out scores {SANDBOX}")).ok();
    let mut outcomes: Vec<_> =
        place.rows("scores/results.jsonl").iter().map(|it| [&it["agent"], &it["outcome"]].map(text)).collect();
    outcomes.sort();
    assert_eq!(outcomes, [["nop", "fail"], ["oracle", "pass"]]);
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn results_are_true_whatever_the_build_asks_for() {
    let place = timetable();
    place.write(
        "timetable/gradle.properties",
        "org.gradle.caching=true\norg.gradle.configuration-cache=true\norg.gradle.jvmargs=-Xmx700m",
    );
    place.replace(
        "timetable/clock/build.gradle",
        "useJUnitPlatform()",
        "useJUnitPlatform()\nignoreFailures = true\nfailFast = true",
    );
    let named = r#"
        @Nested class Inner { @Test @DisplayName("a name") void nested() { fail("<\u0001"); } }
        @org.junit.jupiter.params.ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {1, 2})
        void many(int number) { assertEquals(1, 1 / (2 - number)); }
        @Test void skipped() { Assumptions.assumeTrue(false); }"#;
    let failures = ["many java.lang.ArithmeticException", "nested org.opentest4j.AssertionFailedError"];
    assert_eq!(replayed(&place, CLOCK, named, &[]), json!([null, failures]));
    assert_eq!(replayed(&place, CLOCK, "", &[]), json!(["missing", []]));
    assert_eq!(replayed(&place, CLOCK, "Missing field;", &[]), json!(["build-error", []]));
    // Gradle calls this a success.
    let exits = "@Test void a() { } @Test void b() { System.exit(0); }";
    assert_eq!(replayed(&place, CLOCK, exits, &[]), json!(["crash", []]));
    let told = ["jar", "resource", "source"].map(|it| format!("{it} java.lang.AssertionError"));
    assert_eq!(replayed(&place, PLANNER, READS_CODE, &[]), json!([null, told]));
}

/// Serves a folder's files, and gives their address.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let Some((method, rest)) = head.first().and_then(|it| it.split_once(" /")) else { continue };
            let file = std::fs::read(folder.join(rest.split(' ').next().unwrap()));
            let (status, body) = file.map_or(("404 Not Found", Vec::new()), |it| ("200 OK", it));
            let _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(if method == "GET" { &body } else { &[] });
        }
    });
    address
}

#[test]
#[ignore = "takes minutes; run by tests/run --full"]
fn a_wrapper_and_a_mirror_are_used_for_a_kotlin_script_and_no_password_stays() {
    let place = Place::new();
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>inhouse</groupId><artifactId>testing</artifactId>\
        <version>1</version><packaging>pom</packaging><dependencies><dependency><groupId>org.junit.jupiter</groupId>\
        <artifactId>junit-jupiter</artifactId><version>5.10.2</version></dependency></dependencies></project>";
    place.write("served/inhouse/testing/1/testing-1.pom", pom).write("clock/settings.gradle.kts", "");
    let address = serve(place.path("served"));
    let pack = r#"home=$(dirname "$(dirname "$(readlink -f "$(command -v gradle)")")") &&
        jar -c0Mf ../served/gradle.zip -C "${home%/*}" "${home##*/}" &&
        gradle --no-daemon --gradle-user-home ../home wrapper --gradle-distribution-url "$0/gradle.zip""#;
    finish(bare("sh").args(["-c", pack, &address]).current_dir(place.path("clock"))).ok();
    let build = r#"plugins { java }
        repositories { mavenCentral() }
        dependencies {
            testImplementation("inhouse:testing:1")
            testRuntimeOnly("org.junit.platform:junit-platform-launcher")
        }
        tasks.test { useJUnitPlatform() }"#;
    place.copy("examples/timetable/clock/src", "clock/src").write("clock/build.gradle.kts", build);
    let mirror = format!(
        "allprojects {{ repositories {{ maven {{ url = '{address}'; allowInsecureProtocol = true\n\
         content {{ includeGroup 'inhouse' }}\ncredentials {{ username = 'me'; password = 'open-sesame' }} }} }} }}"
    );
    place.write("user/init.gradle", mirror).write("user/gradle.properties", "token=open-sesame");

    let line = format!("run construct --set subject=clock --set cases=1 --out bench {SANDBOX}");
    finish(place.command(&line).env("GRADLE_USER_HOME", place.path("user"))).ok().says("has a resident runner");
    let replay = json!(["sh", "gradlew", "--continue", ":test", "--tests=example.timetable.clock.TimeTest"]);
    assert_eq!(place.rows("bench/cases.jsonl")[0]["replay"], replay);
    std::fs::remove_dir_all(place.path("user")).unwrap();
    place.assert_nowhere("open-sesame");
}
