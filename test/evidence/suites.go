//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/contrail/contrail/internal/workload"
)

// The first few of each list make the quick subset.
const quickStandard, quickModules = 10, 2

var standard = strings.Fields(`
	sync context time os/exec os/signal runtime/pprof runtime/debug iter encoding/json testing/synctest
	archive/tar archive/zip bufio bytes cmp compress/bzip2 compress/flate compress/gzip compress/lzw compress/zlib
	container/heap container/list container/ring crypto/aes crypto/cipher crypto/des crypto/ecdh crypto/ecdsa
	crypto/ed25519 crypto/hmac crypto/md5 crypto/rand crypto/rc4 crypto/sha1 crypto/sha256 crypto/sha512
	crypto/subtle crypto/tls database/sql database/sql/driver debug/dwarf debug/elf encoding/ascii85 encoding/asn1
	encoding/base32 encoding/base64 encoding/binary encoding/csv encoding/gob encoding/hex encoding/pem encoding/xml
	errors expvar flag fmt go/ast go/constant go/doc go/format go/parser go/printer go/scanner go/token
	hash/adler32 hash/crc32 hash/crc64 hash/fnv hash/maphash html html/template image image/color image/draw
	image/gif image/jpeg image/png index/suffixarray io io/fs log log/slog maps math math/big math/cmplx math/rand
	math/rand/v2 mime mime/multipart mime/quotedprintable net/http net/http/cookiejar net/http/httptest
	net/http/httputil net/mail net/netip net/rpc net/textproto net/url os path path/filepath reflect regexp
	regexp/syntax runtime/trace slices sort strconv strings sync/atomic syscall testing/iotest testing/quick
	text/scanner text/tabwriter text/template unicode unicode/utf16 unicode/utf8 unique weak`)

var modules = []string{
	"github.com/pkg/errors@v0.9.1",
	"go.uber.org/zap@v1.28.0",
	"github.com/samber/lo@v1.33.0", // later releases leave their tests out
	"github.com/mattn/go-sqlite3@v1.14.55",
	"github.com/puzpuzpuz/xsync/v4@v4.6.0",
	"github.com/yuin/goldmark@v1.8.8",
	"github.com/go-chi/chi/v5@v5.5.0",
	"github.com/gorilla/websocket@v1.5.3",
	"github.com/sourcegraph/conc@v0.3.0",
	"github.com/tidwall/gjson@v1.22.1",
}

// explained holds the tests whose results are known to differ, with the reason.
var explained = map[string]string{
	"github.com/samber/lo ExampleAttemptWithDelay": "it wants a sleep of 1 ms to take under 2",
	"github.com/tidwall/gjson TestMatchComplexity": "it limits the time of a match that makes millions of calls",
}

// A suite is a package, or all the packages of a module.
type suite struct{ name, kind, pattern, version string }

// dir ends in a module's path, which tests of stack traces look for.
func (s suite) dir() string {
	if s.version == "" {
		return filepath.Join(*work, s.kind)
	}
	return filepath.Join(*work, s.kind, s.name)
}

func suites() (list []suite) {
	for i, name := range standard {
		if wanted("std", name) && (!*quick || i < quickStandard) {
			list = append(list, suite{name, "std", name, ""})
		}
	}
	for i, module := range modules {
		if name, version, _ := strings.Cut(module, "@"); wanted("modules", name) && (!*quick || i < quickModules) {
			list = append(list, suite{name, "modules", "./...", version})
		}
	}
	return list
}

// fetchModules copies each module out of the module cache, with what its tests need.
func fetchModules() error {
	for _, s := range suites() {
		if err := os.RemoveAll(s.dir()); err != nil {
			return err
		}
		if s.version == "" {
			if err := os.MkdirAll(s.dir(), 0o700); err != nil {
				return err
			}
			continue
		}
		out, err := workload.Run(*work, "go", "mod", "download", "-json", s.name+"@"+s.version)
		if err != nil {
			return err
		}
		var module struct{ Dir, GoMod string }
		if err := json.Unmarshal([]byte(out), &module); err != nil {
			return err
		}
		goMod, err := os.ReadFile(module.GoMod) // made up by the go command, for a module without one
		if err := errors.Join(err, os.CopyFS(s.dir(), os.DirFS(module.Dir)), os.WriteFile(filepath.Join(s.dir(), "go.mod"), goMod, 0o600)); err != nil {
			return err
		}
		if _, err := workload.Run(s.dir(), "go", "list", "-mod=mod", "-deps", "-test", "./..."); err != nil {
			return err
		}
	}
	return nil
}

// results runs a suite's short tests and returns pass, fail or skip for each
// package and each test, and what they printed.
func (s suite) results(tool, settings string, flags ...string) (map[string]string, map[string]string) {
	cmd := exec.Command(tool, slices.Concat([]string{"test", "-short", "-json", "-count=1", "-vet=off", "-timeout=20m"}, flags, []string{s.pattern})...)
	cmd.Dir, cmd.Env = s.dir(), append(os.Environ(), "CONTRAIL="+settings)
	out, _ := cmd.Output() // a failure shows in the results, or in their absence
	results, output := map[string]string{}, map[string]string{}
	for events := json.NewDecoder(bytes.NewReader(out)); ; {
		var e struct{ Action, Package, Test, Output string }
		if events.Decode(&e) != nil {
			return results, output
		}
		test, _, sub := strings.Cut(e.Test, "/") // some subtests have random names
		name := strings.TrimSpace(e.Package + " " + test)
		if output[name] += e.Output[:min(len(e.Output), max(3000-len(output[name]), 0))]; !sub && slices.Contains([]string{"pass", "fail", "skip"}, e.Action) {
			results[name] = e.Action
		}
	}
}

func differences(a, b map[string]string) (names []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for name := range both {
		if a[name] != b[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

type tally struct {
	tests, traces, differing int
	records                  uint64
}

// compare runs a suite untraced and with everything patched.
func (s suite) compare() (t tally, report string, err error) {
	dir := filepath.Join(*work, "traces", strings.ReplaceAll(s.name, "/", "_"))
	settings := "budget=off,dir=" + dir
	untraced, _ := s.results("go", "")
	traced, output := s.results(contrail(), settings)
	differing := differences(untraced, traced)
	for _, name := range differing {
		pkg, test, _ := strings.Cut(name, " ")
		reason := explained[name]
		switch {
		case reason != "":
		case test == "" && slices.ContainsFunc(differing, func(other string) bool { return strings.HasPrefix(other, name+" ") }):
			continue // its tests are the difference
		case test != "" && s.agreesAgain(name, pkg, test, settings):
			reason = "the results agree when it is run again; traced, it printed:\n" + output[name]
		default:
			reason, err = "UNEXPLAINED\n"+output[name], fmt.Errorf("%s gives another result when traced", s.name)
		}
		t.differing++
		report += fmt.Sprintf("\n    %s: %q untraced, %q traced: %s", name, untraced[name], traced[name], reason)
	}
	_, _ = workload.Run("", contrail(), "snapshot", dir) // the rings of children that the tests killed, if any
	var verifyErr error
	if t.traces, t.records, verifyErr = verifyAll(dir); verifyErr == nil && t.traces == 0 {
		verifyErr = fmt.Errorf("%s left no trace", s.name)
	}
	for name, result := range untraced {
		if strings.Contains(name, " ") {
			t.tests++
		}
		if result == "fail" && traced[name] == "fail" {
			report += fmt.Sprintf("\n    %s fails with and without the agent", name)
		}
	}
	return t, report, errors.Join(err, verifyErr)
}

func (s suite) agreesAgain(name, pkg, test, settings string) bool {
	if s.version != "" {
		s.pattern = "./" + path.Clean(strings.TrimPrefix(pkg, s.name)+"/")
	}
	run := "-run=^" + regexp.QuoteMeta(test) + "$"
	for range 3 {
		untraced, _ := s.results("go", "", run)
		if traced, _ := s.results(contrail(), settings, run); traced[name] != "" && untraced[name] == traced[name] {
			return true
		}
	}
	return false
}

func compareSuites() error {
	var mu sync.Mutex
	var errs []error
	totals, counts := map[string]tally{}, map[string]int{}
	queue := make(chan suite)
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			for s := range queue {
				t, report, err := s.compare()
				mu.Lock()
				fmt.Printf("%-34s %4d tests, %3d traces, %13d records%s\n", s.name, t.tests, t.traces, t.records, report)
				sum := totals[s.kind]
				totals[s.kind] = tally{sum.tests + t.tests, sum.traces + t.traces, sum.differing + t.differing, sum.records + t.records}
				counts[s.kind]++
				errs = append(errs, err)
				mu.Unlock()
			}
		})
	}
	for _, s := range suites() {
		queue <- s
	}
	close(queue)
	wg.Wait()
	for _, kind := range slices.Sorted(maps.Keys(totals)) {
		t := totals[kind]
		fmt.Printf("%s: %d suites, %d tests, %d differences; %d traces verified, from %d records\n", kind, counts[kind], t.tests, t.differing, t.traces, t.records)
	}
	return errors.Join(errs...)
}
