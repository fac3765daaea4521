use std::fs;

use crate::project::{SampleProject, provided};

const TEST: &str = r#"
import org.junit.*;
public class CartTest {
    @Test public void adds() {}
    @Test public void sums() { Assert.assertEquals(1, 2); }
    @Test @Ignore public void waits() {}
}"#;

/// A fixture in Gradle's layout: Debian's Gradle is too old for its Java.
const GRADLE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" tests="2" skipped="0" failures="1" errors="0">
  <properties/>
  <testcase name="adds()" classname="shop.CartTest" time="0.012"/>
  <testcase name="sums()" classname="shop.CartTest" time="0.003">
    <failure message="expected: &lt;1&gt;" type="AssertionFailedError">at CartTest.java:9</failure>
  </testcase>
  <system-out><![CDATA[<testcase name="invented"/>]]></system-out>
</testsuite>"#;

/// The newest version that the offline repository has.
fn plugin(name: &str) -> String {
    let folder = format!("{}/org/apache/maven/plugins/{name}", provided("MAVEN_REPOSITORY"));
    let versions =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let numbers = |it: &String| it.split('.').map(|it| it.parse::<u32>().ok()).collect::<Vec<_>>();
    let version = versions.max_by_key(numbers).unwrap();
    format!("<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>")
}

#[test]
fn maven_gives_each_test_but_not_those_of_an_earlier_run() {
    let plugins =
        ["resources", "compiler", "surefire"].map(|it| plugin(&format!("maven-{it}-plugin")));
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion>
          <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
          <properties>
            <maven.compiler.source>11</maven.compiler.source>
            <maven.compiler.target>11</maven.compiler.target>
          </properties>
          <dependencies><dependency>
            <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
          </dependency></dependencies>
          <build><plugins>{}</plugins></build>
        </project>",
        plugins.concat()
    );
    let options = format!("--offline\n-Dmaven.repo.local={}\n", provided("MAVEN_REPOSITORY"));
    let project = SampleProject::new(&[
        ("pom.xml", &pom),
        (".mvn/maven.config", &options),
        ("src/test/java/CartTest.java", TEST),
    ]);
    (project.run("mvn -B test").passed(false))
        .gave(&["pass CartTest#adds", "FAIL CartTest#sums", "skip CartTest#waits"])
        .blamed("CartTest#sums", "expected:<1> but was:<2>");
    project.run("true").gave_no_report();
}

#[test]
fn gradles_reports_are_found_in_each_module() {
    let project = SampleProject::new(&[("sample", GRADLE)]);
    let folder = "app/build/test-results/test";
    (project.run(&format!("mkdir -p {folder} && cp sample {folder}/TEST-shop.CartTest.xml")))
        .gave(&["pass shop.CartTest#adds()", "FAIL shop.CartTest#sums()"])
        .blamed("shop.CartTest#sums()", "expected: <1>");
}
