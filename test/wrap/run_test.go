//go:build linux && (amd64 || arm64)

package wrap_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const puppet = `package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

//go:noinline
func work(i int) int { return i * 2 }

func main() {
	n, _ := strconv.Atoi(os.Args[2])
	for i := 0; i < n; i++ {
		work(i)
	}
	switch os.Args[1] {
	case "echo":
		io.Copy(os.Stdout, os.Stdin)
		fmt.Println(os.Args[3:])
		os.Exit(7)
	case "panic":
		panic("no")
	case "deadlock":
		select {}
	case "busy":
		for start := time.Now(); time.Since(start) < time.Second; {
			work(0)
		}
	case "sleep":
		fmt.Println("ready")
		time.Sleep(time.Minute)
	case "catch":
		signals := make(chan os.Signal, 9)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
		fmt.Println("ready")
		for s := range signals {
			if fmt.Println(s); s == syscall.SIGTERM {
				os.Exit(5)
			}
		}
	}
}
`

func newPuppet(t *testing.T) *project {
	return newProject(t, files{"go.mod": "module puppet\n\ngo 1.24\n", "main.go": puppet})
}

func TestInputArgumentsAndStatus(t *testing.T) {
	p := newPuppet(t)
	cmd := p.command(binary, "run", ".", "echo", "1000", "-help", "--h", "-race", "x.go")
	cmd.Stdin = strings.NewReader("typed\n")
	p.finish(cmd).exits(7).prints("typed\n[-help --h -race x.go]\n").recorded("main.work", 1000).says("1,000", "main.work")

	p.contrail("run", ".", "panic", "10").exits(2).says("panic: no", "death of the process").recorded("main.work", 10)
	p.contrail("run", ".", "deadlock", "11").exits(2).says("all goroutines are asleep").recorded("main.work", 11)
	p.contrail("run", "-exec", "env X=1", ".", "end", "12").exits(0).recorded("main.work", 12)
	if rings, _ := filepath.Glob(filepath.Join(p.temp, "*", "*", "*.ring")); len(rings) > 0 {
		t.Errorf("rings are left: %q", rings)
	}
}

// Linking takes most of the time of a small program's run, and go run does it once.
func TestRunLinksOnce(t *testing.T) {
	p := newPuppet(t)
	p.contrail("run", ".", "end", "1").exits(0)
	if o := p.contrail("run", "-x", ".", "end", "3").exits(0).recorded("main.work", 3); strings.Contains(o.stderr, "/link -o ") {
		t.Errorf("the second run links again:\n%s", o.stderr)
	}
}

func TestSettingsAreHonoured(t *testing.T) {
	p := newPuppet(t)
	if o := p.with("CONTRAIL=off").contrail("run", ".", "end", "1").exits(0); o.stderr != "" {
		t.Errorf("with tracing off it says:\n%s", o.stderr)
	}
	p.with("CONTRAIL=exclude=main.work").contrail("run", ".", "end", "5").recorded("main.work", 0).recorded("main.main", 1)
	p.with("CONTRAIL=budget=off,buffer_size=4k,buffer_max=64").contrail("run", ".", "end", "100000").says("The ring wrapped")
	p.with("CONTRAIL=on").contrail("run", ".", "busy", "0").says("muted", "budget=off")
	p.with("CONTRAIL=mode=stream,budget=off").contrail("run", ".", "end", "1500000").recorded("main.work", 1500000).says("1,500,000")
}

// start starts the puppet, and returns what reads its next line.
func (p *project) start(cmd *exec.Cmd) (next func() string, stderr *strings.Builder) {
	stderr = new(strings.Builder)
	stdout, err := cmd.StdoutPipe()
	if cmd.Stderr = stderr; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewScanner(stdout)
	next = func() string {
		lines.Scan()
		return lines.Text()
	}
	if line := next(); line != "ready" {
		p.Fatalf("the program says %q, and ends with %v:\n%s", line, cmd.Wait(), stderr)
	}
	return next, stderr
}

func send(t *testing.T, cmd *exec.Cmd, s syscall.Signal) {
	if err := cmd.Process.Signal(s); err != nil {
		t.Fatal(err)
	}
}

func TestDeathBySignal(t *testing.T) {
	p := newPuppet(t)
	cmd := p.command(binary, "run", ".", "sleep", "20")
	_, stderr := p.start(cmd)
	send(t, cmd, syscall.SIGTERM)
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("contrail ended with %v, want the program's signal", err)
	}
	outcome{T: t, stderr: stderr.String()}.says("terminated").recorded("main.work", 20)
}

func TestInterruptArrivesOnce(t *testing.T) {
	for _, typed := range []bool{false, true} {
		p := newPuppet(t)
		cmd := p.command(binary, "run", ".", "catch", "0")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: typed}
		var keyboard io.Writer
		if typed {
			keyboard, cmd.Stdin = terminal(t)
		}
		next, _ := p.start(cmd)
		if typed {
			fmt.Fprint(keyboard, "\x03")
		} else {
			send(t, cmd, syscall.SIGINT)
		}
		got := next()
		send(t, cmd, syscall.SIGTERM)
		if got += " " + next(); got != "interrupt terminated" {
			t.Errorf("typed=%v: the program got %q", typed, got)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 5 {
			t.Errorf("typed=%v: %v, want the program's status", typed, err)
		}
	}
}

func terminal(t *testing.T) (keyboard, tty *os.File) {
	open := func(path string) *os.File {
		f, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	keyboard = open("/dev/ptmx")
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keyboard, open("/dev/pts/" + strconv.Itoa(int(number)))
}
