// Runner stands between `go test` and a package's test program, as its -exec. It gives each test a process of its
// own, so that a panic fails that test and no other, and turns the events of test2json into a JUnit report.
package main

import (
	"bytes"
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
)

var (
	// TestMain may print before the list does, without ending its line.
	listedName = regexp.MustCompile(`(?m)(Test|Example|Fuzz)[\pL\pN_]*$`)
	panicked   = regexp.MustCompile(`(?m)^(panic: .*)\n(?s:.*?)^goroutine \d+ .*\[running.*\]:$`)
	framing    = regexp.MustCompile(`(?m)^\s*(=== [A-Z]+|--- [A-Z]+:) .*\n`)
	execFlag   = regexp.MustCompile(`"-exec=[^"]*"`)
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
	passed, err := run(os.Args[1:])
	if err != nil {
		fmt.Printf("\npipeline: the package's tests broke off: %v\n", err)
	}
	if err != nil || !passed {
		os.Exit(1)
	}
}

func run(arguments []string) (bool, error) {
	// A test may run `go` itself.
	if err := os.Setenv("GOFLAGS", execFlag.ReplaceAllString(os.Getenv("GOFLAGS"), "")); err != nil {
		return false, err
	}
	// Only the runs that pipeline reads have this variable. An agent gets plain `go test`.
	if os.Getenv("PIPELINE_TRACE") == "" {
		return false, syscall.Exec(arguments[0], arguments, os.Environ())
	}
	tree := os.Getenv("PIPELINE_TREE")
	tests, err := newProgram(tree, arguments)
	if err != nil {
		return false, err
	}
	names, err := tests.names()
	if err != nil {
		return false, err
	}
	passed := true
	var all report
	for _, name := range names {
		one, err := tests.run(name)
		if err != nil {
			return false, err
		}
		if one != nil {
			all.Results = append(all.Results, *one)
			passed = passed && one.Failure == nil
		}
	}
	return passed, all.write(filepath.Join(tree, ".pipeline", "reports"))
}

func newProgram(tree string, arguments []string) (*program, error) {
	folder, err := folderWithin(tree)
	tests := &program{path: arguments[0], folder: folder, pattern: "."}
	for _, argument := range arguments[1:] {
		switch flag, value, _ := strings.Cut(argument, "="); flag {
		case "-pipeline.test":
			tests.ids = append(tests.ids, value)
		case "-test.run":
			tests.pattern = value
		default:
			tests.flags = append(tests.flags, argument)
		}
	}
	return tests, err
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
		folder, name := ".", id
		if dot := strings.LastIndex(id, "."); dot >= 0 {
			folder, name = id[:dot], id[dot+1:]
		}
		if folder == p.folder {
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
	command := exec.Command(p.path, p.flags...)
	command.Args = append(command.Args, flags...)
	command.Stdout, command.Stderr = &output, &output
	// A process that the test leaves behind may hold the pipe open.
	command.WaitDelay = time.Second
	err := command.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return output.held.Bytes(), err
}

// run gives no result for a test that is skipped, or that never starts and ends well.
func (p *program) run(name string) (*result, error) {
	began := time.Now()
	output, ending := p.start("-test.v=test2json", "-test.run=^"+regexp.QuoteMeta(name)+"$")
	one := &result{Folder: p.folder, Name: name, Seconds: time.Since(began).Seconds()}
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

func (r report) write(folder string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, "*.xml")
	if err != nil {
		return err
	}
	return errors.Join(xml.NewEncoder(file).Encode(r), file.Close())
}
