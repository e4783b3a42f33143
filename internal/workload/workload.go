// Package workload builds and loads the real servers that the benchmarks and the
// soak test run. All traffic stays on loopback.
package workload

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The servers, at fixed versions.
const (
	Caddy = "github.com/caddyserver/caddy/v2/cmd/caddy@v2.11.9"
	NATS  = "github.com/nats-io/nats-server/v2@v2.14.5"
)

// Run runs a command in dir and returns what it printed.
func Run(dir string, words ...string) (string, error) {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(words, " "), err, out)
	}
	return string(out), nil
}

// Module makes dir a module that requires the given packages, each as path@version.
func Module(dir string, packages ...string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module workload\n\ngo 1.26.0\n"), 0o600); err != nil {
		return err
	}
	_, err := Run(dir, append([]string{"go", "get"}, packages...)...)
	return err
}

// FreeAddress returns an address on loopback that nothing listens on.
func FreeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// Await waits until something listens on address.
func Await(address string) (err error) {
	for range 3000 {
		var conn net.Conn
		if conn, err = net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// CaddyCommand returns the command that has a Caddy binary serve a 4 KiB file at
// /page.html on address. It keeps its files in dir, and contacts nobody.
func CaddyCommand(binary, dir, address string) (*exec.Cmd, error) {
	config := fmt.Sprintf("{\nadmin off\nauto_https off\npersist_config off\n}\nhttp://%s {\nbind 127.0.0.1\nroot * %s\nheader X-Served-By caddy\nfile_server\n}\n", address, dir)
	for name, text := range map[string]string{"Caddyfile": config, "page.html": strings.Repeat("<p>hello</p>\n   ", 256)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(binary, "run", "--config", filepath.Join(dir, "Caddyfile"))
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	return cmd, nil
}

// A Load is what a client saw.
type Load struct {
	Requests int
	Elapsed  time.Duration
	P99      time.Duration
}

var wrkReport = regexp.MustCompile(`(?s) 99% +(\S+).* (\d+) requests in (\S+),`)

// Wrk saturates a path on a loopback address for some seconds. A failed request is an error.
func Wrk(address, path string, seconds int) (load Load, err error) {
	out, err := Run("", "wrk", "-t1", "-c32", fmt.Sprintf("-d%ds", seconds), "--timeout=30s", "--latency", "http://"+address+path)
	if err != nil {
		return load, err
	}
	found := wrkReport.FindStringSubmatch(out)
	if found == nil || strings.Contains(out, "Socket errors") || strings.Contains(out, "Non-2xx") {
		return load, fmt.Errorf("wrk printed:\n%s", out)
	}
	if load.P99, err = time.ParseDuration(found[1]); err != nil {
		return load, err
	}
	if load.Requests, err = strconv.Atoi(found[2]); err != nil {
		return load, err
	}
	load.Elapsed, err = time.ParseDuration(found[3])
	return load, err
}
