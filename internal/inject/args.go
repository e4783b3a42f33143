package inject

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Command is a command line of go build, go run or go test.
type Command struct {
	verb     string
	chdir    string   // from -C
	flags    []goFlag // those that the go command knows
	packages []string // patterns, or the files of one package
	// rest follows the packages: the program's arguments, or all else that go test was given.
	rest []string

	defaults []goFlag // from GOFLAGS
}

// A goFlag is a flag of the go command. One that was given bare has the value "true".
type goFlag struct{ name, value string }

func (f goFlag) String() string { return "-" + f.name + "=" + f.value }

// Telling a flag's value from a package takes knowing which flags have one.
var (
	buildValues = strings.Fields(`C asmflags buildmode compiler covermode coverpkg debug-actiongraph
		debug-runtime-trace debug-trace exec gccgoflags gcflags installsuffix ldflags mod modfile o overlay p
		pgo pkgdir tags toolexec`)
	buildSwitches = strings.Fields(`a asan buildvcs cover h help json linkshared modcacherw msan n race trimpath v work x`)
	testValues    = strings.Fields(`bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile
		fuzz fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction outputdir
		parallel run shuffle skip timeout trace vet`)
	testSwitches = strings.Fields(`artifacts benchmem c failfast fullpath short`)
)

// Parse reads the arguments of go build, go run or go test as that command would.
func Parse(verb string, args []string) (*Command, error) {
	c := &Command{verb: verb}
	parse := c.parseBuild
	if verb == "test" {
		parse = c.parseTest
	}
	if err := parse(args); err != nil {
		return nil, err
	}
	c.chdir = c.value("C")
	c.remove("C")
	return c, nil
}

func (c *Command) parseBuild(args []string) (err error) {
	for len(args) > 0 && isFlag(args[0]) {
		if args[0] == "--" {
			args = args[1:]
			break
		}
		// A flag of a later Go is the go command's to judge.
		if args, err = c.takeFlag(args); err != nil {
			return err
		}
	}
	n := len(args)
	if c.verb == "run" {
		for n = 0; n < len(args) && strings.HasSuffix(args[n], ".go"); {
			n++
		}
		n = min(max(n, 1), len(args))
	}
	c.packages, c.rest = slices.Clone(args[:n]), args[n:]
	return nil
}

// parseTest follows testFlags in cmd/go/internal/test: the go command's flags may
// stand on both sides of the packages, and among those of the test.
func (c *Command) parseTest(args []string) (err error) {
	var listed, mayBeValue bool
	for len(args) > 0 {
		arg, afterUnknown := args[0], mayBeValue
		mayBeValue = false
		switch name := flagName(arg); {
		case !isFlag(arg) && !listed:
			c.packages = append(c.packages, arg)
		case !isFlag(arg) && afterUnknown:
			c.rest = append(c.rest, arg)
		case arg == "--", isFlag(arg) && name == "args":
			c.rest = append(c.rest, args...)
			return nil
		case !isFlag(arg): // with the flags before it moved away, it would pass for a package
			c.rest = slices.Concat(c.rest, []string{"-args"}, args)
			return nil
		case !c.knows(name):
			listed, mayBeValue = true, !strings.Contains(arg, "=")
			c.rest = append(c.rest, arg)
		default:
			listed = listed || len(c.packages) > 0
			if args, err = c.takeFlag(args); err != nil {
				return err
			}
			continue
		}
		args = args[1:]
	}
	return nil
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func flagName(arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
	return name
}

func (c *Command) takesValue(name string) bool {
	return slices.Contains(buildValues, name) || c.verb == "test" && slices.Contains(testValues, strings.TrimPrefix(name, "test."))
}

func (c *Command) knows(name string) bool {
	return c.takesValue(name) || name == "test.v" || slices.Contains(buildSwitches, name) ||
		slices.Contains(testSwitches, strings.TrimPrefix(name, "test."))
}

// takeFlag adds the flag that args starts with, and returns what follows it.
func (c *Command) takeFlag(args []string) ([]string, error) {
	f := newFlag(args[0])
	if !strings.Contains(args[0], "=") && c.takesValue(f.name) {
		if len(args) == 1 {
			return nil, fmt.Errorf("%s needs a value; see 'go help %s'", args[0], c.verb)
		}
		f.value, args = args[1], args[1:]
	}
	c.flags = append(c.flags, f)
	return args[1:], nil
}

func newFlag(arg string) goFlag {
	_, value, found := strings.Cut(arg, "=")
	if !found {
		value = "true"
	}
	return goFlag{flagName(arg), value}
}

// value returns the value that the go command will take for a flag, or "". It
// knows of GOFLAGS once Prepare has run.
func (c *Command) value(name string) string {
	for _, f := range slices.Backward(slices.Concat(c.defaults, c.flags)) {
		if strings.TrimPrefix(f.name, "test.") == name {
			return f.value
		}
	}
	return ""
}

// Is reports whether a boolean flag is on.
func (c *Command) Is(name string) bool {
	on, _ := strconv.ParseBool(c.value(name))
	return on
}

func (c *Command) set(name, value string) {
	c.remove(name)
	c.flags = append(c.flags, goFlag{name, value})
}

func (c *Command) remove(name string) {
	c.flags = slices.DeleteFunc(c.flags, func(f goFlag) bool { return f.name == name })
}

// splitQuoted splits a value as the go command does GOFLAGS, -exec and -toolexec:
// at white space, except in a field that starts with a quote.
func splitQuoted(text string) (fields []string) {
	const space = " \t\r\n"
	for {
		if text = strings.TrimLeft(text, space); text == "" {
			return fields
		}
		var field string
		if quote := text[:1]; quote == `"` || quote == "'" {
			field, text, _ = strings.Cut(text[1:], quote)
		} else {
			end := strings.IndexAny(text+" ", space)
			field, text = text[:end], text[end:]
		}
		fields = append(fields, field)
	}
}

func quoteField(field string) string {
	if strings.Contains(field, "'") {
		return `"` + field + `"`
	}
	return "'" + field + "'"
}
