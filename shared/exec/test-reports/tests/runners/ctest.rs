use crate::project::SampleProject;

const LISTS: &str = r#"
cmake_minimum_required(VERSION 3.21)
project(shop NONE)
enable_testing()
add_test(NAME adds COMMAND true)
add_test(NAME missing COMMAND ./absent)
add_test(NAME off COMMAND false)
add_test(NAME skips COMMAND false)
add_test(NAME sums COMMAND sh -c "echo 'bad <sum>'; exit 1")
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
"#;

#[test]
fn ctest_gives_each_test() {
    let project = SampleProject::new(&[("CMakeLists.txt", LISTS)]);
    project.set_up("cmake -B build");
    for command in ["cd build && ctest", "ctest --test-dir build --output-junit own.xml"] {
        (project.run(command).passed(false).printed("tests failed"))
            .gave(&["pass adds", "FAIL missing", "skip off", "skip skips", "FAIL sums"])
            .blamed("sums", "bad <sum>");
    }
}
