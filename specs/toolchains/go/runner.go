// Runner stands between `go test` and a package's test program, as its -exec. It gives each test a process of its
// own, so that a panic fails that test and no other, and turns the events of test2json into a JUnit report.
// With `build`, `keep` or `test` as its first argument, it is the direct runner.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"
)

const (
	mostOutput = 32 << 20
	// The start of a failed test's output is kept in the report.
	mostTrace = 1 << 20
	// The package testing starts its own lines with this.
	mark = "\x16"
)

var (
	// TestMain may print before the list does, without ending its line.
	listedName = regexp.MustCompile(`(?m)(Test|Example|Fuzz)[\pL\pN_]*$`)
	panicked   = regexp.MustCompile(`(?m)^(panic: .*)\n(?s:.*?)^goroutine \d+ .*\[running.*\]:$`)
	framing    = regexp.MustCompile(`(?m)^\s*(=== [A-Z]+|--- [A-Z]+:) .*\n`)
	execFlag   = regexp.MustCompile(`"-exec=[^"]*"`)

	errTimedOut = errors.New("a test took too long")
)

type report struct {
	XMLName xml.Name `xml:"testsuite"`
	Results []result `xml:"testcase"`
}

type result struct {
	Folder  string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Seconds float64  `xml:"time,attr"`
	Failure *failure `xml:"failure"`
}

type failure struct {
	Kind    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Trace   string `xml:",chardata"`
}

// program is one package's test program, and what is asked of it.
type program struct {
	path   string
	folder string
	flags  []string
	// pattern is that of -run. If ids has any, they say which tests to run instead.
	pattern string
	ids     []string
	// By default it runs where the runner does, with the same variables, and for any time.
	dir   string
	env   []string
	limit time.Duration
}

// story is what the events say of one test with its subtests.
type story struct {
	started bool
	verdict string
	output  string
	// complaint is the output of the first test or subtest to fail that has any.
	complaint string
}

// bounded refuses output past the limit, which ends the process that writes it.
type bounded struct{ held bytes.Buffer }

func (b *bounded) Write(data []byte) (int, error) {
	if b.held.Len()+len(data) > mostOutput {
		return 0, errors.New("too much output")
	}
	return b.held.Write(data)
}

func main() {
	passed, err := dispatch(os.Args[1:])
	if errors.Is(err, errTimedOut) {
		os.Exit(timedOutStatus)
	}
	if err != nil {
		fmt.Printf("\npipeline: the package's tests broke off: %v\n", err)
	}
	if err != nil || !passed {
		os.Exit(1)
	}
}

func dispatch(arguments []string) (bool, error) {
	// A test may run `go` itself.
	if err := os.Setenv("GOFLAGS", execFlag.ReplaceAllString(os.Getenv("GOFLAGS"), "")); err != nil {
		return false, err
	}
	tree := os.Getenv("PIPELINE_TREE")
	switch arguments[0] {
	case "build":
		err := build(tree, arguments[1:])
		// A compiler that fails has said why.
		if exit := new(exec.ExitError); errors.As(err, &exit) {
			return false, nil
		}
		return true, err
	case "keep":
		return true, keep(tree, arguments[1:])
	case "test":
		return test(tree, arguments[1:])
	}
	// Only the runs that pipeline reads have this variable. An agent gets plain `go test`.
	if os.Getenv("PIPELINE_TRACE") == "" {
		return false, syscall.Exec(arguments[0], arguments, os.Environ())
	}
	return testPackage(tree, arguments)
}

func testPackage(tree string, arguments []string) (bool, error) {
	folder, err := folderWithin(tree)
	if err != nil {
		return false, err
	}
	tests := newProgram(arguments[0], folder, arguments[1:])
	names, err := tests.names()
	if err != nil {
		return false, err
	}
	var all report
	for _, name := range names {
		one, err := tests.run(name)
		if err != nil {
			return false, err
		}
		all.add(one)
	}
	return all.passed(), all.write(tree)
}

func newProgram(path, folder string, arguments []string) *program {
	tests := &program{path: path, folder: folder, pattern: "."}
	for _, argument := range arguments {
		switch flag, value, _ := strings.Cut(argument, "="); flag {
		case "-pipeline.test":
			tests.ids = append(tests.ids, value)
		case "-test.run":
			tests.pattern = value
		default:
			tests.flags = append(tests.flags, argument)
		}
	}
	return tests
}

func splitID(id string) (folder, name string) {
	if dot := strings.LastIndex(id, "."); dot >= 0 {
		return id[:dot], id[dot+1:]
	}
	return ".", id
}

// folderWithin gives the path from the tree to the working folder.
func folderWithin(tree string) (string, error) {
	here, err := syscall.Getwd()
	if err != nil {
		return "", err
	}
	if tree, err = filepath.EvalSymlinks(tree); err != nil {
		return "", err
	}
	return filepath.Rel(tree, here)
}

func (p *program) names() ([]string, error) {
	var names []string
	for _, id := range p.ids {
		if folder, name := splitID(id); folder == p.folder {
			names = append(names, name)
		}
	}
	if len(p.ids) > 0 {
		return names, nil
	}
	output, err := p.start("-test.list=" + p.pattern)
	if err != nil {
		fmt.Printf("%s", output)
		return nil, err
	}
	wanted, err := regexp.Compile(p.pattern)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, name := range listedName.FindAllString(string(output), -1) {
		if wanted.MatchString(name) && !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names, nil
}

// start runs the program to its end, and gives its output.
func (p *program) start(flags ...string) ([]byte, error) {
	var output bounded
	deadline := context.Background()
	if p.limit > 0 {
		var cancel context.CancelFunc
		deadline, cancel = context.WithTimeout(deadline, p.limit)
		defer cancel()
	}
	command := exec.CommandContext(deadline, p.path, p.flags...)
	command.Dir, command.Env = p.dir, p.env
	command.Args = append(command.Args, flags...)
	command.Stdout, command.Stderr = &output, &output
	// A process that the test leaves behind may hold the pipe open.
	command.WaitDelay = time.Second
	err := command.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if err != nil && deadline.Err() != nil {
		err = errTimedOut
	}
	return output.held.Bytes(), err
}

// run gives no result for a test that is skipped, or that never starts and ends well.
func (p *program) run(name string) (*result, error) {
	began := time.Now()
	output, ending := p.start("-test.v=test2json", "-test.run=^"+regexp.QuoteMeta(name)+"$")
	one := &result{Folder: p.folder, Name: name, Seconds: time.Since(began).Seconds()}
	if errors.Is(ending, errTimedOut) {
		fmt.Printf("%s\npipeline: %s took over %v\n", withoutMarks(output), name, p.limit)
		return nil, ending
	}
	if ending == nil && plainlyPassed(name, output) {
		fmt.Print(withoutMarks(output))
		return one, nil
	}
	told, err := readStory(name, output)
	if err != nil {
		return nil, err
	}
	fmt.Print(told.output)

	var exit *exec.ExitError
	// The runtime exits with 2 after a panic. One outside the test's own goroutine leaves the test without a verdict.
	mayHavePanicked := errors.As(ending, &exit) && exit.ExitCode() == 2 && told.started &&
		(told.verdict == "fail" || told.verdict == "")
	found := panicked.FindStringSubmatchIndex(told.output)
	switch {
	case ending == nil && told.verdict == "pass":
	case ending == nil && (told.verdict == "skip" || !told.started):
		return nil, nil
	case mayHavePanicked && found != nil && !strings.HasPrefix(told.output[found[0]:], "panic: test timed out"):
		one.Failure = newFailure("panic", told.output[found[2]:found[3]], told.output[found[0]:])
	case exit != nil && exit.ExitCode() == 1 && told.verdict == "fail":
		one.Failure = newFailure("assertion", told.complaint, told.complaint)
	default:
		if ending == nil {
			ending = errors.New("exit status 0")
		}
		fmt.Printf("\npipeline: %s broke off: %v\n", name, ending)
		one.Failure = newFailure("crash", ending.Error(), "")
	}
	return one, nil
}

// plainlyPassed saves a process of test2json, which takes as long as most tests do.
func plainlyPassed(name string, output []byte) bool {
	says := func(text string) bool { return bytes.Contains(output, []byte(mark+text)) }
	return says("--- PASS: "+name+" (") && !says("--- FAIL: ") && !says("--- SKIP: "+name+" (")
}

func withoutMarks(output []byte) string {
	return strings.ReplaceAll(string(output), mark, "")
}

func newFailure(kind, message, trace string) *failure {
	start := func(text string) string {
		if len(text) > mostTrace {
			return text[:mostTrace]
		}
		return text
	}
	return &failure{Kind: kind, Message: start(message), Trace: start(trace)}
}

func readStory(name string, output []byte) (story, error) {
	self, err := os.Executable()
	if err != nil {
		return story{}, err
	}
	converter := exec.Command(filepath.Join(filepath.Dir(self), "test2json"))
	converter.Stdin = bytes.NewReader(output)
	events, err := converter.Output()
	if err != nil {
		return story{}, err
	}
	var told story
	var all strings.Builder
	printed := map[string][]byte{}
	for decoder := json.NewDecoder(bytes.NewReader(events)); ; {
		var event struct{ Action, Test, Output string }
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			told.output = all.String()
			return told, nil
		} else if err != nil {
			return story{}, err
		}
		switch event.Action {
		case "run":
			told.started = told.started || event.Test == name
		case "output":
			all.WriteString(event.Output)
			printed[event.Test] = append(printed[event.Test], event.Output...)
		case "pass", "fail", "skip":
			// TestMain may run the tests more than once.
			if event.Test == name && told.verdict != "fail" {
				told.verdict = event.Action
			}
			if event.Action == "fail" && told.complaint == "" && event.Test != "" {
				told.complaint = string(framing.ReplaceAll(printed[event.Test], nil))
			}
		}
	}
}

func (r *report) add(one *result) {
	if one != nil {
		r.Results = append(r.Results, *one)
	}
}

func (r *report) passed() bool {
	for _, one := range r.Results {
		if one.Failure != nil {
			return false
		}
	}
	return true
}

func (r *report) write(tree string) error {
	folder := filepath.Join(tree, ".pipeline", "reports")
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, "*.xml")
	if err != nil {
		return err
	}
	return errors.Join(xml.NewEncoder(file).Encode(r), file.Close())
}
