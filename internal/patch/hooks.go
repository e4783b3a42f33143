package patch

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/contrail/contrail/internal/plan"
	"github.com/contrail/contrail/logwriter"
)

// The only places at which the runtime is patched.

// exitHooks is the function that the runtime calls when main returns and in os.Exit.
const exitHooks = "internal/runtime/exithook.Run"

// carryOn is the pause for the few edits of a hook.
func carryOn() {}

// Hook installs the probes that see panics and Goexit unwind the stack, and
// sends the program to atExit when main returns or os.Exit is called. That is a
// top-level function, the same each time, and it ends by calling Exit.
func (p *Patcher) Hook(atExit func(code int)) error {
	if p.exitHook == nil {
		if err := p.planHooks(**(**uintptr)(unsafe.Pointer(&atExit))); err != nil {
			return err
		}
	}
	if err := p.stubs.commit(); err != nil {
		return err
	}
	return p.setHooks(true)
}

// Unhook undoes Hook.
func (p *Patcher) Unhook() error { return p.setHooks(false) }

func (p *Patcher) setHooks(on bool) error {
	for _, e := range slices.Concat(p.unwindHooks, p.exitHook) {
		if (*e.state == 1) == on {
			continue
		}
		if err := p.text.apply([]edit{e}, on, carryOn); err != nil {
			return err
		}
	}
	return nil
}

func (p *Patcher) planHooks(atExit uintptr) (err error) {
	found, missing := p.program.Lookup("runtime.recovery", "runtime.gogo", "runtime.sigpanic", exitHooks)
	if missing != "" {
		return fmt.Errorf("this program's runtime has no %s", missing)
	}
	recovery, gogo, sigpanic, exit := found[0], found[1], found[2], found[3]
	p.frames.FaultSlot = p.program.FaultSlot(sigpanic)
	keep := func(patch plan.Patch, reason plan.Reason) []plan.Site {
		if reason != plan.Traceable {
			err = fmt.Errorf("cannot hook the runtime's panics and exit: %v", reason)
		}
		return slices.Clone(patch.Sites)
	}
	hooks := []edit{{append(
		keep(p.planner.EntryHook(recovery, logwriter.Recovering)),
		keep(p.planner.CallHook(recovery, gogo, logwriter.Recovered))...), new(byte)}}
	// The linker drops Goexit from a program that never calls it.
	if found, missing := p.program.Lookup("runtime.Goexit", "runtime.goexit1"); missing == "" {
		hooks = append(hooks, edit{keep(p.planner.CallHook(found[0], found[1], logwriter.Goexiting)), new(byte)})
	}
	redirect := keep(p.planner.Redirect(exit, atExit))
	if err == nil {
		p.unwindHooks, p.exitHook = hooks, []edit{{redirect, new(byte)}}
	}
	return err
}

// HoldPanics sends every panic that nothing recovers to hold, a top-level function
// that never returns, in place of ending the program. It is for the last moments
// of the process, and cannot be undone.
func (p *Patcher) HoldPanics(hold func()) error {
	found, missing := p.program.Lookup("runtime.preprintpanics")
	if missing != "" {
		return fmt.Errorf("this program's runtime has no %s", missing)
	}
	patch, reason := p.planner.Redirect(found[0], **(**uintptr)(unsafe.Pointer(&hold)))
	if reason != plan.Traceable {
		return fmt.Errorf("cannot hook the runtime's panics: %v", reason)
	}
	if err := p.stubs.commit(); err != nil {
		return err
	}
	return p.text.apply([]edit{{patch.Sites, new(byte)}}, true, carryOn)
}

// Exit runs the runtime's own exit hooks, such as the one that writes coverage data,
// right after calling before.
func (p *Patcher) Exit(code int, before func()) {
	if *p.exitHook[0].state == 1 && p.text.apply(p.exitHook, false, carryOn) != nil {
		return // calling it would lead back to the caller
	}
	found, _ := p.program.Lookup(exitHooks)
	entry := p.program.Base + uintptr(found[0].Entry)
	closure := &entry // a func value points at its code's address
	before()
	(*(*func(int))(unsafe.Pointer(&closure)))(code)
}
