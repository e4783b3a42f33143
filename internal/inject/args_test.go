package inject

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"build":                               "[] [] []",
		"build -o x --race -tags=a ./a ./b":   "[-o=x -race=true -tags=a] [./a ./b] []",
		"build -ldflags -s -- ./a":            "[-ldflags=-s] [./a] []",
		"run -C d . -race x.go":               "[] [.] [-race x.go]",
		"run -exec e a.go b.go c d.go":        "[-exec=e] [a.go b.go] [c d.go]",
		"run -future -cover=false m@v1 -h":    "[-future=true -cover=false] [m@v1] [-h]",
		"test -run X a b -v -count 2":         "[-run=X -v=true -count=2] [a b] []",
		"test -test.run X -test.short a":      "[-test.run=X -test.short=true] [a] []",
		"test a -own value -short":            "[-short=true] [a] [-own value]",
		"test -own a":                         "[] [] [-own a]",
		"test a -own=1 b -v":                  "[] [a] [-own=1 -args b -v]",
		"test a -own -v b":                    "[-v=true] [a] [-own -args b]",
		"test a -v -args -run X":              "[-v=true] [a] [-args -run X]",
		"test a -- -v":                        "[] [a] [-- -v]",
		"test -gcflags all=-N -bench . ./...": "[-gcflags=all=-N -bench=.] [./...] []",
		"test args":                           "[] [args] []",
	} {
		words := strings.Fields(line)
		c, err := Parse(words[0], words[1:])
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := fmt.Sprint(c.flags, c.packages, c.rest); got != want {
			t.Errorf("%s gives %s, want %s", line, got, want)
		}
	}
}

// A new flag with a value would be taken for a switch, and its value for a package.
func TestKnowsTheFlagsOfThisGo(t *testing.T) {
	c := &Command{verb: "test"}
	for _, topic := range []string{"build", "test", "testflag"} {
		help, err := exec.Command("go", "help", topic).Output()
		flags := regexp.MustCompile(`(?m)^\t-([\w.]+)( \S+)?$`).FindAllStringSubmatch(string(help), -1)
		if err != nil || len(flags) == 0 {
			t.Fatalf("go help %s lists no flag: %v", topic, err)
		}
		for _, f := range flags {
			if name := f[1]; name != "args" && (!c.knows(name) || f[2] != "" && !c.takesValue(name)) {
				t.Errorf("go help %s has %s", topic, f[0])
			}
		}
	}
}

func TestSplitQuoted(t *testing.T) {
	got := splitQuoted(` -a=1	"-ldflags=-s -w" 'it"s' x'y ` + quoteField("o'k ay"))
	if want := []string{"-a=1", "-ldflags=-s -w", `it"s`, "x'y", "o'k ay"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a -own value -run X -args y")
	f.Fuzz(func(t *testing.T, line string) {
		for _, verb := range []string{"build", "run", "test"} {
			c, err := Parse(verb, splitQuoted(line))
			if err == nil && verb == "test" && slices.ContainsFunc(c.packages, isFlag) {
				t.Errorf("a flag is among the packages %q", c.packages)
			}
		}
	})
}
