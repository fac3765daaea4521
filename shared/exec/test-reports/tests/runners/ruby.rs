use crate::project::SampleProject;

#[test]
fn rspec_gives_each_example() {
    let spec = "RSpec.describe 'Cart' do
      it('adds') { expect(1).to eq 1 }
      it('sums') { raise 'bad \"sum\"' }
      xit('waits') {}
      it { expect(Object.new).to be }
    end";
    let project = SampleProject::new(&[("spec/cart_spec.rb", spec)]);
    (project.run("rspec").passed(false).printed("4 examples"))
        .gave(&[
            "pass spec/cart_spec.rb::Cart adds",
            "FAIL spec/cart_spec.rb::Cart sums",
            "skip spec/cart_spec.rb::Cart waits",
            "pass spec/cart_spec.rb::[1:4]",
        ])
        .blamed("spec/cart_spec.rb::Cart sums", "bad \"sum\"");
    project.write("spec/cart_spec.rb", "require 'absent'");
    project.run("rspec").gave(&["FAIL An error occurred while loading ./spec/cart_spec.rb."]);
}

#[test]
fn minitest_reports_through_rake() {
    let test = "require 'minitest/autorun'
    class CartTest < Minitest::Test
      def test_adds; pass; end
      def test_sums; flunk 'bad sum'; end
      def test_waits; skip; end
    end";
    let rakefile = "require 'rake/testtask'\nRake::TestTask.new";
    let project = SampleProject::new(&[("test/test_cart.rb", test), ("Rakefile", rakefile)]);
    (project.run("rake test").passed(false).printed("3 runs"))
        .gave(&["pass CartTest#test_adds", "FAIL CartTest#test_sums", "skip CartTest#test_waits"])
        .blamed("CartTest#test_sums", "bad sum");
}
