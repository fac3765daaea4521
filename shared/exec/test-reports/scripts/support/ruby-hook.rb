# Loaded into every Ruby process. Makes RSpec and minitest write reports.
# It requires nothing: a default gem that is loaded before Bundler may clash with the lock file.
module HedgerowTestReports
  class << self
    # Takes the wrappers off PATH, so that whatever the tests start reports nothing.
    def start(owner)
      wrappers, others = ENV.fetch("PATH", "").split(":").partition { |it| it.end_with?("/hedgerow-test-runners") }
      return if wrappers.empty?

      ENV["PATH"] = others.join(":")
      @owner = owner
      @file = File.open("#{wrappers.first}/../reports/lines.#{Process.pid}-#{Random.new_seed}", "ab")
      @file.sync = true
    end

    def write(owner, seconds, **texts)
      return unless @owner.equal?(owner)

      fields = texts.compact.map { |key, text| "\"#{key}\":\"#{escaped(text)}\"" }
      @file.write("{#{fields.join(",")},\"seconds\":#{seconds.to_f}}\n")
    end

    def escaped(text)
      text.to_s.dup.force_encoding("UTF-8").scrub.gsub(/["\\\x00-\x1f]/) { |it| format("\\u%04x", it.ord) }
    end
  end

  module RSpecReporter
    def start(*)
      HedgerowTestReports.start(self)
      super
    end

    def example_finished(example)
      result = example.execution_result
      # A generated description can hold values that differ between runs.
      name = example.metadata[:description_args].empty? ? "[#{example.metadata[:scoped_id]}]" : example.full_description
      HedgerowTestReports.write(
        self, result.run_time,
        file: File.expand_path(example.metadata[:rerun_file_path]), name: name,
        outcome: result.status == :pending ? "skipped" : result.status,
        message: result.exception && "#{result.exception.message.strip}\n#{example.location}"
      )
      super
    end

    def notify_non_example_exception(error, context)
      HedgerowTestReports.start(self)
      HedgerowTestReports.write(self, 0, name: context.lines.first.strip, outcome: "failed", message: error.message)
      super
    end
  end

  module MinitestReporter
    def start
      HedgerowTestReports.start(self)
      super
    end

    def record(result)
      outcome = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      owner = result.respond_to?(:klass) ? result.klass : result.class
      HedgerowTestReports.write(
        self, result.time,
        name: "#{owner}##{result.name}", outcome: outcome, message: result.failure&.message
      )
      super
    end
  end

  ADDITIONS = { "RSpec::Core::Reporter" => RSpecReporter, "Minitest::CompositeReporter" => MinitestReporter }.freeze
  NAME = Module.instance_method(:name)

  if ENV.fetch("PATH", "").include?("/hedgerow-test-runners")
    TracePoint.new(:end) do |point|
      addition = ADDITIONS[NAME.bind(point.self).call]
      point.self.prepend(addition) if addition
    end.enable
  end
end
