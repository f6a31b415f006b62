// The direct runner. `go test` builds each package's test program once for a tree, and later runs start that program
// themselves.

package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	// The folder of the programs, in the tree.
	programsFolder = ".pipeline/programs"
	// build.sh gives a traced or switched package a file of this name.
	supportFile = "pipeline_support.go"
	// That of the program `timeout`.
	timedOutStatus = 124
)

// inventory says what the folder of programs holds.
type inventory struct {
	// Stamp is that of the tree that they were built from.
	Stamp string
	// Folders are the packages that have been built.
	Folders map[string]bool
	// Support holds the files that build.sh added, by path. They are gone by the next command.
	Support map[string]string
}

// launch is how `go test` would start a program.
type launch struct {
	Flags []string
	// Path is the variable PATH, to which `go test` adds its own tools.
	Path string
}

// repeated is a flag that may be given many times.
type repeated []string

func (r *repeated) String() string { return strings.Join(*r, " ") }

func (r *repeated) Set(value string) error {
	*r = append(*r, value)
	return nil
}

func inPrograms(tree, name string) string {
	return filepath.Join(tree, programsFolder, name)
}

func programPath(tree, folder string) string {
	// A test may look for the usual ending in its program's name.
	return inPrograms(tree, fmt.Sprintf("%x/%s.test", sha256.Sum256([]byte(folder)), filepath.Base(filepath.Join(tree, folder))))
}

// build makes the programs of some tests, unless it has done so for this tree.
func build(tree string, arguments []string) error {
	var buildFlags, testFlags repeated
	options := flag.NewFlagSet("build", flag.ExitOnError)
	script := options.String("script", "", "the path of build.sh")
	deps := options.String("deps", "", "the folder of downloads")
	options.Var(&buildFlags, "build-flag", "a flag for every go command")
	options.Var(&testFlags, "test-flag", "a flag for go test")
	if err := options.Parse(arguments); err != nil {
		return err
	}
	if _, err := os.Stat(".pipeline/switch.go.txt"); err == nil {
		// The compiler must name every case that does not compile, and not the first ten.
		buildFlags = append(buildFlags, "-gcflags=./...=-e -dwarf=false")
	}
	// The compiler spends a fifth of its time collecting garbage. No test runs with these.
	if err := errors.Join(os.Setenv("GOGC", "400"), os.Setenv("GOMEMLIMIT", "1GiB")); err != nil {
		return err
	}
	held, err := inventoryOf(tree, append([]string{*script, *deps}, buildFlags...))
	if err != nil {
		return err
	}
	var packages []string
	for _, id := range options.Args() {
		if folder, _ := splitID(id); !held.Folders[folder] {
			held.Folders[folder] = true
			packages = append(packages, "./"+folder)
		}
	}
	if len(packages) > 0 {
		// Unlike with -c, the runner then learns each program's flags, and two packages may share a name.
		keeper := fmt.Sprintf("-exec='%s/bin/runner' keep", *deps)
		command := append(append([]string{"test", "-vet=off", "-count=1", keeper}, buildFlags...), testFlags...)
		if err := runAloud("go", append(command, packages...)); err != nil {
			return err
		}
	}
	return writeJSON(inPrograms(tree, "inventory.json"), held)
}

// inventoryOf drops the programs of any other tree, and then runs the script that builds the production code.
func inventoryOf(tree string, script []string) (*inventory, error) {
	stamp, err := stampOfTree()
	if err != nil {
		return nil, err
	}
	var old inventory
	if readJSON(inPrograms(tree, "inventory.json"), &old) == nil && old.Stamp == stamp {
		return &old, old.restoreSupport()
	}
	if err := os.RemoveAll(inPrograms(tree, "")); err != nil {
		return nil, err
	}
	if err := runAloud("sh", script); err != nil {
		return nil, err
	}
	held := &inventory{Stamp: stamp, Folders: map[string]bool{}, Support: map[string]string{}}
	return held, eachFile(func(path string, entry fs.DirEntry) error {
		if entry.Name() != supportFile {
			return nil
		}
		text, err := os.ReadFile(path)
		held.Support[path] = string(text)
		return err
	})
}

// A test may run `go` on the tree.
func (held *inventory) restoreSupport() error {
	for path, text := range held.Support {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// stampOfTree changes whenever a file is written, added or removed.
func stampOfTree() (string, error) {
	digest := sha256.New()
	err := eachFile(func(path string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		// A copy of a worker need not keep the time of a link.
		if target, err := os.Readlink(path); err == nil {
			fmt.Fprintf(digest, "%q %q\n", path, target)
		} else {
			fmt.Fprintf(digest, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}

// eachFile visits the files below the working folder, apart from build output.
func eachFile(visit func(path string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path == programsFolder || path == ".pipeline/cache":
			return filepath.SkipDir
		case entry.IsDir():
			return nil
		}
		return visit(path, entry)
	})
}

// keep saves the program that `go test` asks it to run.
func keep(tree string, arguments []string) error {
	folder, err := folderWithin(tree)
	if err != nil {
		return err
	}
	path := programPath(tree, folder)
	if err := writeJSON(path+".json", launch{Flags: arguments[1:], Path: os.Getenv("PATH")}); err != nil {
		return err
	}
	code, err := os.ReadFile(arguments[0])
	if err != nil {
		return err
	}
	return os.WriteFile(path, code, 0o777)
}

// test runs tests whose programs have been built, and says whether they passed.
func test(tree string, arguments []string) (bool, error) {
	options := flag.NewFlagSet("test", flag.ExitOnError)
	first := options.Bool("first", false, "stop at the first failure")
	traced := options.Bool("traced", false, "name each test in the trace")
	seconds := options.Int("seconds", 0, "the limit on one test")
	if err := options.Parse(arguments); err != nil {
		return false, err
	}
	var held inventory
	if err := readJSON(inPrograms(tree, "inventory.json"), &held); err != nil {
		return false, err
	}
	if err := held.restoreSupport(); err != nil {
		return false, err
	}
	var all report
	for _, id := range options.Args() {
		folder, name := splitID(id)
		tests, err := keptProgram(tree, folder)
		if errors.Is(err, fs.ErrNotExist) {
			// The package has no tests.
			continue
		} else if err != nil {
			return false, err
		}
		if *traced {
			if err := markTrace(id); err != nil {
				return false, err
			}
		}
		tests.limit = time.Duration(*seconds) * time.Second
		one, err := tests.run(name)
		if err != nil {
			return false, err
		}
		all.add(one)
		if *first && !all.passed() {
			break
		}
	}
	return all.passed(), all.write(tree)
}

func keptProgram(tree, folder string) (*program, error) {
	var how launch
	path, dir := programPath(tree, folder), filepath.Join(tree, folder)
	if err := readJSON(path+".json", &how); err != nil {
		return nil, err
	}
	tests := newProgram(path, folder, how.Flags)
	tests.dir, tests.env = dir, append(os.Environ(), "PATH="+how.Path, "PWD="+dir)
	return tests, nil
}

func markTrace(id string) error {
	file, err := os.OpenFile(os.Getenv("PIPELINE_TRACE"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "@%s\n", id)
	return errors.Join(err, file.Close())
}

func runAloud(name string, arguments []string) error {
	command := exec.Command(name, arguments...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return command.Run()
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
