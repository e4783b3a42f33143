//go:build linux && (amd64 || arm64)

package wrap_test

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/contrail/contrail/internal/testenv"
)

// loop prints 3 if its variable is shared, as before Go 1.22, and otherwise 0.
const loop = `
//go:noinline
func Loop() int {
	var fs []func() int
	for i := 0; i < 3; i++ {
		fs = append(fs, func() int { return i })
	}
	return fs[0]()
}
`

// witness returns a program that prints all that the agent must not change, and the given expressions.
func witness(imports, expressions string) string {
	return `package main

import (
	"fmt"
	"runtime/debug"
	` + imports + `
)
` + loop + `
func main() {
	fmt.Println(Loop(), ` + expressions + `)
	info, _ := debug.ReadBuildInfo()
	fmt.Println(info.Path, info.Main.Path, info.Main.Version)
	for _, dep := range info.Deps {
		if dep.Path != "github.com/contrail/contrail/linked" {
			fmt.Println(dep.Path, dep.Version)
		}
	}
	for _, s := range info.Settings {
		if s.Key == "DefaultGODEBUG" {
			fmt.Println(s.Value)
		}
	}
}
`
}

const loopTest = `import "testing"

func TestLoop(t *testing.T) { t.Log(Loop()) }
`

// The agent uses the real golang.org/x/sys, and would not compile with this one.
var published = map[string]files{
	"golang.org/x/sys@v0.0.1": {"go.mod": "module golang.org/x/sys\n\ngo 1.18\n", "unix/u.go": "package unix\n" + loop},
	"example.com/new@v1.2.0":  {"go.mod": "module example.com/new\n\ngo 1.22\n", "n.go": "package new\n" + loop, "n_test.go": "package new\n" + loopTest},
	"example.com/tool@v1.1.0": {
		"go.mod":           "module example.com/tool\n\ngo 1.21\n\nrequire golang.org/x/sys v0.0.1\n",
		"cmd/tool/main.go": witness(`"golang.org/x/sys/unix"`, "unix.Loop()"),
	},
}

func app(goLine string) files {
	return files{
		"go.mod":       "module example.com/app\n\n" + goLine + "\n\nrequire (\n\texample.com/new v1.2.0\n\tgolang.org/x/sys v0.0.1\n)\n",
		"main.go":      witness(`"golang.org/x/sys/unix"; n "example.com/new"`, "unix.Loop(), n.Loop()"),
		"main_test.go": "package main\n" + loopTest,
	}
}

func workspace() files {
	tree := files{
		"go.work":    "go 1.24\n\nuse (\n\t./lib\n\t./app\n)\n\ngodebug panicnil=1\n",
		"lib/go.mod": "module example.com/lib\n\ngo 1.16\n", "lib/lib.go": "package lib\n" + loop,
	}
	for name, text := range app("go 1.22") {
		tree["app/"+name] = text
	}
	tree["app/lib.go"] = "package main\n\nimport \"example.com/lib\"\n\nfunc init() { lib.Loop() }\n"
	return tree
}

func TestSameAsGoRun(t *testing.T) {
	plain := func(goMod string) files { return files{"go.mod": goMod, "main.go": witness("", "")} }
	for _, c := range []struct {
		name, setUp, args, starts string
		tree                      files
	}{
		{name: "no module", args: "main.go", starts: "0\n", tree: files{"main.go": witness("", "")}},
		{name: "no go line", args: "-mod=readonly .", starts: "3\n", tree: plain("module old\n")},
		{name: "go 1.12", args: ".", starts: "3\n", tree: plain("module old\n\ngo 1.12\n")},
		{name: "go 1.21 files", args: "./main.go", tree: plain("module old\r\n\r\ngo 1.21\r\n")},
		{name: "dependencies", setUp: "mod tidy", args: "example.com/app", starts: "0 3 0\n", tree: app("go 1.22")},
		{name: "vendor", setUp: "mod tidy; mod vendor", args: ".", starts: "0 3 0\n", tree: app("go 1.23\n\ngodebug panicnil=1")},
		{name: "vendor ignored", setUp: "mod tidy; mod vendor", args: "-mod mod .", starts: "0 3 0\n", tree: app("go 1.23")},
		{name: "workspace", setUp: "-C app mod tidy -e", args: "./app", starts: "0 3 0\n", tree: workspace()},
		{name: "vendored workspace", setUp: "-C app mod tidy -e; work vendor", args: "-C app .", starts: "0 3 0\n", tree: workspace()},
		{name: "version", args: "example.com/tool/cmd/tool@latest", starts: "3 3\n", tree: app("go 1.22")},
		{name: "tool", setUp: "get -tool example.com/tool/cmd/tool", args: "example.com/tool/cmd/tool", starts: "3 3\n", tree: app("go 1.24")},
		{name: "modfile", args: "-modfile alt.mod .", starts: "3\n", tree: files{
			"go.mod": "module m\n\ngo 1.24\n", "alt.mod": "module m\n\ngo 1.20\n", "main.go": witness("", ""),
		}},
		{name: "overlay", args: "-overlay=o.json .", starts: "3 laid\n", tree: files{
			"go.mod": "module m\n\ngo 1.24\n", "alt.mod": "module m\n\ngo 1.20\n", "main.go": "broken", "gone.go": "broken", "main.txt": witness("", `"laid"`),
			"o.json": `{"Replace": {"main.go": "main.txt", "go.mod": "alt.mod", "gone.go": ""}}`,
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, c.tree)
			for line := range strings.SplitSeq(c.setUp, ";") {
				if line != "" {
					p.must("go", strings.Fields(line)...)
				}
			}
			if strings.HasSuffix(c.setUp, "vendor") && !strings.Contains(c.args, "-mod") {
				p = p.with("GOPROXY=off", "GOMODCACHE="+t.TempDir())
			}
			args := append([]string{"run"}, strings.Fields(c.args)...)
			got := p.contrail(args...).exits(0).recorded("main.Loop", 1).prints(p.must("go", args...))
			if !strings.HasPrefix(got.stdout, c.starts) {
				t.Errorf("output is %q, want it to start with %q", got.stdout, c.starts)
			}
		})
	}
}

func TestTests(t *testing.T) {
	p := newProject(t, files{
		"go.mod":      "module example.com/m\n\ngo 1.22\n\nrequire example.com/new v1.2.0\n",
		"a/v2/a.go":   "package a\n" + loop,
		"a/v2/_.go":   "ignored",
		"none/n.go":   "package none\n\nimport _ \"example.com/new\"\n",
		"cmd/main.go": witness("", ""), "cmd/main_test.go": "package main\n" + loopTest,
		"a/v2/a_test.go": "package a\n" + loopTest,
		"x/x_test.go": `package x_test

import (
	"flag"
	"testing"
)

var word = flag.String("word", "", "")

func TestFails(t *testing.T) { t.Fatal(*word, flag.Args()) }
`,
	})
	p.must("go", "mod", "tidy")

	// A relative folder is one folder for all packages, and no result comes from the cache.
	for range 2 {
		o := p.with("CONTRAIL='dir=traces budget=off'").contrail("test", "./...", "-run", "Loop").exits(0)
		o.recorded("example.com/m/a/v2.Loop", 1).recorded("example.com/m/cmd.Loop", 1)
		if len(o.traces()) != 3 || !strings.Contains(o.stdout, "none\t[no test files]") {
			t.Errorf("want 3 traces, and a package without tests:\n%s%s", o.stdout, o.stderr)
		}
	}
	if all, _ := filepath.Glob(filepath.Join(p.dir, "traces", "*.xray")); len(all) != 6 {
		t.Errorf("the folder has %q, want 6 traces", all)
	}

	o := p.contrail("test", "./x", "-word", "./a", "-v", "-args", "-h2").exits(1)
	if !strings.Contains(o.stdout, "flag provided but not defined: -h2") {
		t.Errorf("-args did not reach the test:\n%s", o.stdout)
	}
	if o = p.contrail("test", "./x", "-word", "./a", "-v", "rest").exits(1).says("x_test.TestFails"); !strings.Contains(o.stdout, "./a [rest]") {
		t.Errorf("the test got other arguments:\n%s", o.stdout)
	}
	p.with("GOFLAGS=-count=2").contrail("test", "-C", "a/v2", "a.go", "a_test.go").exits(0).recorded("command-line-arguments.Loop", 2)
	p.contrail("test", "example.com/new").exits(0).recorded("example.com/new.Loop", 1)
	if o = p.contrail("test", "-cover", "./a/...").exits(0); !strings.Contains(o.stdout, "coverage: 100.0%") {
		t.Errorf("coverage has changed:\n%s", o.stdout)
	}
	p.contrail("test", "-c", "-o", "out/a.test", "./a/v2").exits(0)
	p.with("CONTRAIL=dir=out").must("out/a.test")
	if n := countCalls(t, "example.com/m/a/v2.Loop", filepath.Join(p.dir, "out")); n != 1 {
		t.Errorf("the test binary recorded %d calls, want 1", n)
	}
}

func TestCoverageLeavesOutTheAgent(t *testing.T) {
	p := newProject(t, app("go 1.22"))
	p.must("go", "mod", "tidy")
	profile := func(p *project, program, patterns string) (outcome, string) {
		file := filepath.Join(t.TempDir(), "profile")
		o := p.finish(p.command(program, "test", "-coverpkg="+patterns, "-coverprofile="+file, ".")).exits(0)
		text, _ := os.ReadFile(file)
		return o, string(text)
	}
	const modules = "example.com/...,golang.org/..."
	for _, c := range []struct {
		p                    *project
		patterns, same, says string
	}{
		{p, "all", modules, "standard library"},
		{p, ".../unix,example.com/app", "golang.org/x/sys/unix,example.com/app", ""},
		{p, "github.com/...", "github.com/...", ""},
		{p.with("XDG_CACHE_HOME=" + filepath.Join(p.dir, "out")), "./...", "./...", ""},
	} {
		_, want := profile(p, "go", c.same)
		o, got := profile(c.p, binary, c.patterns)
		if o.says(c.says).recorded("example.com/app.Loop", 1); got != want {
			t.Errorf("-coverpkg=%s gives the profile\n%.2000s\nwant\n%s", c.patterns, got, want)
		}
	}
}

// The agent imports os/signal, so the go command must build it again for that package's test.
func TestStandardPackage(t *testing.T) {
	p := newProject(t, nil)
	p.contrail("test", "-vet=off", "-run", "^TestNotifyContextStringer$", "os/signal").exits(0).recorded("os/signal.TestNotifyContextStringer", 1)
	inside := filepath.Join(goEnv("GOROOT"), "src", "os")
	p.contrail("test", "-C", inside, "-vet=off", "-run", "^TestNotifyContextStringer$", "./signal").exits(0).recorded("os/signal.TestNotifyContextStringer", 1)
}

func TestProgramsThatImportTheAgent(t *testing.T) {
	goMod, err := os.ReadFile(filepath.Join(checkout, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	goSum, err := os.ReadFile(filepath.Join(checkout, "go.sum"))
	if err != nil {
		t.Fatal(err)
	}
	const contrail = "github.com/contrail/contrail"
	p := newProject(t, files{
		"go.mod":   strings.Replace(string(goMod), contrail, "m", 1) + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", contrail, checkout),
		"go.sum":   string(goSum),
		"has/m.go": witness(`"`+contrail+`/agent"`, "agent.ReadStatus().Recording"), "has/m_test.go": "package main\n" + loopTest,
		"lacks/m.go": witness("", ""),
	}).with("GOMODCACHE=" + goEnv("GOMODCACHE"))

	if o := p.contrail("run", "./has").exits(0).recorded("main.Loop", 1); !strings.HasPrefix(o.stdout, "0 true\n") {
		t.Errorf("the program's own agent is not the one that records:\n%s", o.stdout)
	}
	p.contrail("test", "./has").exits(0).recorded("m/has.Loop", 1)
	p.contrail("build", "-o", "out/", "./...").exits(0)
	for _, program := range []string{"out/has", "out/lacks"} {
		if n := strings.Count(p.must("go", "tool", "nm", program), "/agent.newSession\n"); n != 1 {
			t.Errorf("%s has %d agents", program, n)
		}
		p.finish(p.with("CONTRAIL=off,listen=:0").command(program)).exits(0).says("listening on http://127.0.0.1:")
	}

	// The source that the module's top embeds must survive vendoring, and stay out of the program.
	p.must("go", "mod", "vendor")
	p.contrail("build", "-o", "out/", "./has").exits(0)
	p.must("go", "build", "-o", "out/plain", "./has")
	if plain, _ := os.ReadFile(filepath.Join(p.dir, "out/plain")); len(plain) == 0 || strings.Contains(string(plain), "//go:nosplit\nfunc ") {
		t.Error("a program that imports the agent carries its source")
	}
}

func TestBuild(t *testing.T) {
	p := newProject(t, files{
		"go.mod":   "module example.com/m\n\ngo 1.21\n",
		"lib/l.go": "package lib\n",
		"a/a.go":   witness(`"net/http"; "net/url"`, "Version, route()") + "var Version string\n" + route,
		"b/b.go":   "//go:build extra\n\n" + witness("", ""),
		"log.sh":   "#!/bin/sh\ncase $1 in */cover) touch \"$TMPDIR/covered\";; esac\nexec \"$@\"\n",
	})
	p.contrail("build", "-tags", "extra", "-ldflags", "-X main.Version=1.5", "-o", "out/", "./...").exits(0)
	if o := p.finish(p.command("out/a")).exits(0); o.stderr != "" || !strings.HasPrefix(o.stdout, "3 1.5 none\n") {
		t.Errorf("without CONTRAIL it prints:\n%s%s", o.stdout, o.stderr)
	}
	o := p.finish(p.with("CONTRAIL=dir=traces,listen=:0").command("out/b")).exits(0)
	if !strings.HasPrefix(o.stderr, "contrail: listening on http://127.0.0.1:") || strings.Count(o.stderr, "\n") != 1 {
		t.Errorf("want one line, with the address:\n%s", o.stderr)
	}
	if n := countCalls(t, "main.Loop", filepath.Join(p.dir, "traces")); n != 1 {
		t.Errorf("%d calls, want 1", n)
	}
	info, err := buildinfo.ReadFile(filepath.Join(p.dir, "out/b"))
	if err != nil || info.Main.Path != "example.com/m" || len(info.Deps) != 1 {
		t.Errorf("build info: %v, %v", info, err)
	}

	p.contrail("build", "-tags", "extra", "-o", "out/static", "./b").exits(0)
	static, err := elf.Open(filepath.Join(p.dir, "out/static"))
	if err != nil {
		t.Fatal(err)
	}
	defer static.Close()
	if libraries, _ := static.ImportedLibraries(); len(libraries) > 0 {
		t.Errorf("a static program now needs %q", libraries)
	}

	p.with("GOCOVERDIR="+t.TempDir()).contrail("run", "-cover", "-toolexec", "'"+filepath.Join(p.dir, "log.sh")+"'", "./a").exits(0).recorded("main.Loop", 1)
	if _, err := os.Stat(filepath.Join(p.temp, "covered")); err != nil {
		t.Errorf("the user's -toolexec was not run: %v", err)
	}
	p.contrail("build", "./lib").exits(0).says("no main package")
	p.with("GOOS=windows").contrail("build", "-n", "-o", "out/", "./a").exits(0).says("windows/", "has no agent")
	o = p.with("GOARCH=arm64").contrail("build", "-n", "-a", "-o", "out/", "./a").exits(0)
	if !slices.ContainsFunc(strings.Split(o.stderr, "\n"), func(line string) bool { return strings.Contains(line, "./probe_arm64.s") }) {
		t.Error("a build for arm64 lacks that probe")
	}
}

// A program that is given as files is named after the first, with those that use cgo last.
func TestNameOfCgoFiles(t *testing.T) {
	testenv.Tool(t, "gcc")
	p := newProject(t, files{"hello.go": "package main\n\nimport \"C\"\n\nfunc main() {}\n"}).with("CGO_ENABLED=1")
	p.contrail("build", "-o", "out/", "hello.go").exits(0)
	p.must("out/hello")
}

const route = `
func route() string {
	for _, path := range []string{"/debug/vars", "/metrics", "/status", "/"} {
		if _, pattern := http.DefaultServeMux.Handler(&http.Request{Method: "GET", URL: &url.URL{Path: path}}); pattern != "" {
			return pattern
		}
	}
	return "none"
}
`

func TestRefusals(t *testing.T) {
	p := newProject(t, files{"go.mod": "module m\n\ngo 1.24\n", "a/a.go": witness("", ""), "b/b.go": witness("", ""), "bad/b.go": "package main\n\nfunc main() { x }\n"})
	p.contrail("run").exits(1).says("contrail run .")
	p.contrail("run", "-tags").exits(1).says("-tags needs a value")
	p.contrail("run", "-nonsense", "./a").exits(2).says("-nonsense")
	p.contrail("run", "./missing").exits(1).says("missing")
	p.contrail("run", "./bad").exits(1).says("undefined: x")
	p.contrail("run", "-C", "nowhere", ".").exits(1).says("-C", "nowhere")
	p.contrail("run", "example.com/tool/cmd/tool@v9.9.9").exits(1).says("v9.9.9")
	p.contrail("build", "-buildmode=plugin", "./a").exits(1).says("-buildmode=plugin")
	p.with("CONTRAIL=budget=much").contrail("run", "./a").exits(1).says("budget=much").prints("")
	p.with("GO111MODULE=off").contrail("run", "./a").exits(1).says("module mode")
	p.with("PATH=").contrail("test").exits(1).says("needs the go command")
	if o := p.contrail("test", "-h").exits(0); !strings.Contains(o.stdout, "contrail test -run") {
		t.Errorf("no help:\n%s", o.stdout)
	}
	if left, _ := filepath.Glob(filepath.Join(p.temp, "contrail-*", "*")); len(left) > 0 {
		t.Errorf("failures left %q", left)
	}
}
