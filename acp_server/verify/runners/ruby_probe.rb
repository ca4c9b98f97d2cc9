# Reports the results of RSpec, minitest and test-unit as JSON lines, whatever has started them.
#
# Ruby loads this before every program of a check. It requires no library, not even json: that would
# fix a gem's version before Bundler has chosen one.
module AcpProbe
  FOLDER = "#{ENV['ACP_FOLDER']}/"
  REPORT = File.join(__dir__, "out", "results.#{Process.pid}")

  class << self
    # Runs the block as one run of tests, unless a test is running tests of its own.
    def run
      return yield unless ENV.delete("ACP_RUBY_PROBE")

      @results ||= []
      File.write(REPORT, %({"start": true}\n), mode: "a")
      outcome = yield
      # Tests may run in any order, and those with one name are told apart by theirs.
      lines = @results.sort.map(&:last).join
      File.write(REPORT, %(#{lines}{"end": true}\n), mode: "a")
      outcome
    end

    def record(place, file, titles, status, detail = "")
      file = file ? File.expand_path(file).delete_prefix(FOLDER) : ""
      fields = %("file": #{quoted(file)}, "titles": [#{titles.map { |t| quoted(t) }.join(', ')}])
      (@results ||= []).push([place, %({#{fields}, "status": "#{status}", "detail": #{quoted(detail)}}\n)])
    end

    def quoted(text)
      plain = text.to_s.dup.force_encoding("UTF-8").scrub
      %("#{plain.gsub(/["\\\x00-\x1f]/) { |character| format('\u%04x', character.ord) }}")
    end
  end

  module RSpecReporter
    STATUSES = { passed: "passed", failed: "failed", pending: "skipped" }.freeze

    def report(*)
      AcpProbe.run do
        @configuration.force(fail_fast: false) # An old failure would hide all after it.
        super.tap { examples.each { |example| acp_record(example) } }
      end
    end

    def notify_non_example_exception(error, context)
      AcpProbe.record([], nil, [context.lines.first.strip], "failed", "#{error.class}: #{error}")
      super
    end

    def acp_record(example)
      data, error = example.metadata, example.exception
      groups = example.example_group.parent_groups.reverse.map(&:description)
      # An example without a title gets one from its last matcher, which changes if it fails.
      title = data[:description_args].first || "example"
      detail = error ? "#{error.class}: #{error.message.strip}\n#{example.location}" : ""
      status = STATUSES.fetch(example.execution_result.status, "skipped")
      place = data[:scoped_id].split(":").map(&:to_i)
      AcpProbe.record(place, data[:rerun_file_path], groups + [title], status, detail)
    end
  end

  module MinitestRun
    def run(*)
      AcpProbe.run { super }
    end
  end

  module MinitestReporter
    def record(result)
      status = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      name = result.name.sub(/\Atest_\d{4}_/, "") # A spec's number moves when one is added.
      file, line = result.source_location
      AcpProbe.record([line], file, [result.klass, name], status, result.failures.map(&:message).join("\n"))
      super
    end
  end

  module TestUnitCase
    def run(result, *)
      known = result.faults.size
      super.tap do
        faults = result.faults.drop(known).reject { |fault| fault.label == "Notification" }
        failed = faults.any? { |fault| %w[Failure Error].include?(fault.label) }
        status = failed ? "failed" : faults.empty? ? "passed" : "skipped"
        file = method(method_name).source_location.first
        AcpProbe.record([], file, [self.class.name, local_name], status, faults.map(&:message).join("\n"))
      end
    end
  end

  module TestUnitRun
    def run(*)
      AcpProbe.run { super }
    end
  end

  NAME = Module.instance_method(:name) # A class may have a `name` of its own.
  TracePoint.new(:class) do |opened|
    case NAME.bind(opened.self).call
    when "RSpec::Core::Reporter" then opened.self.prepend(RSpecReporter)
    when "Minitest" then opened.self.singleton_class.prepend(MinitestRun)
    when "Minitest::CompositeReporter" then opened.self.prepend(MinitestReporter)
    when "Test::Unit::TestCase" then opened.self.prepend(TestUnitCase)
    when "Test::Unit::AutoRunner" then opened.self.prepend(TestUnitRun)
    end
  end.enable
end if ENV["ACP_RUBY_PROBE"]
