// Package patch applies plans to the running program, and takes them back.
package patch

import (
	"errors"
	"runtime"
	"slices"

	"github.com/contrail/contrail/internal/functab"
	"github.com/contrail/contrail/internal/goruntime"
	"github.com/contrail/contrail/internal/plan"
	"github.com/contrail/contrail/logwriter"
	"github.com/contrail/contrail/records"
)

// A Patcher patches the running program. Its stubs stay mapped for the life of
// the process, since a thread may be inside one at any time. It is not safe for
// concurrent use.
//
// Functions outside the deny list have ids from 1, in order of address.
type Patcher struct {
	program   plan.Program
	planner   *plan.Planner
	text      *text
	stubs     *stubs
	functions []function // by id
	sites     []plan.Site
	frames    logwriter.Frames

	unwindHooks, exitHook []edit
}

type function struct {
	word     uintptr
	index    uint32 // in the function table
	from, to uint32 // in sites; equal until it is planned
	reason   plan.Reason
	argument bool // its stub records it
	asked    bool // it has been planned with a view to that
}

// New surveys the running program. It changes nothing.
func New() (*Patcher, error) {
	var arch plan.Arch
	switch {
	case runtime.GOOS != "linux":
		return nil, errors.New("patching needs Linux, and this is " + runtime.GOOS)
	case runtime.GOARCH == "amd64":
		arch = new(plan.AMD64)
	case runtime.GOARCH == "arm64":
		arch = plan.ARM64{}
	default:
		return nil, errors.New("patching needs Linux on amd64 or arm64, and this is " + runtime.GOARCH)
	}
	if err := goruntime.Verify(); err != nil {
		return nil, err
	}
	pclntab, base := goruntime.Table()
	table, err := functab.Parse(pclntab)
	if err != nil {
		return nil, err
	}
	p := &Patcher{program: plan.Running(table, base, arch)}
	if p.text, p.stubs, err = openText(base, len(p.program.Text)); err != nil {
		return nil, err
	}
	var preemption plan.Preemption
	if goruntime.AsyncPreemption() {
		preemption = p.program.Preemption()
	}
	probes := logwriter.NewProbes(preemption.Address, preemption.Stack)
	p.planner = plan.NewPlanner(&p.program, plan.Probes(probes), preemption, p.stubs)
	p.frames = logwriter.Frames{Text: base, List: make([]logwriter.Frame, table.Len()+1)}
	var id uint32
	for i, v := range p.program.Survey() {
		p.frames.List[i] = logwriter.Frame{Entry: table.Func(i).Entry, Frameless: v.Frameless}
		if v.Reason == plan.Traceable {
			id++
			p.frames.List[i].ID = id
		}
	}
	p.frames.List[table.Len()].Entry = table.TextSize()
	p.functions, p.frames.Patched = make([]function, id+1), make([]byte, id+1)
	for i, f := range p.frames.List {
		p.functions[f.ID].index = uint32(i) // id 0 is no function's
	}
	return p, nil
}

// Len returns one more than the highest id.
func (p *Patcher) Len() int { return len(p.functions) }

// Func returns the function with an id.
func (p *Patcher) Func(id uint32) functab.Func {
	return p.program.Table.Func(int(p.functions[id].index))
}

// Frames returns what the unwinder needs. It follows later changes.
func (p *Patcher) Frames() *logwriter.Frames { return &p.frames }

// Patched reports whether a function is patched now.
func (p *Patcher) Patched(id uint32) bool { return p.frames.Patched[id] == 1 }

// sitesPerTen is a little more than the sites that ten functions have.
const sitesPerTen = 32

// Prepare writes the stubs of those functions that have none yet, and returns the
// ids that can be patched, in place. A function for which argument returns true
// records its first argument from now on. Pause is as for Set.
func (p *Patcher) Prepare(ids []uint32, argument func(id uint32) bool, pause func()) ([]uint32, error) {
	p.sites = slices.Grow(p.sites, max(len(ids)*sitesPerTen/10-len(p.sites), 0))
	ids = slices.DeleteFunc(ids, func(id uint32) bool {
		f, want := &p.functions[id], argument(id) && p.Func(id).HasArguments()
		if f.from == f.to && f.reason == plan.Traceable {
			if pause != nil {
				pause()
			}
			f.reason = p.plan(id, p.planner.Function)
		}
		if want && f.word == 0 && !f.asked && f.reason == plan.Traceable && !p.Patched(id) {
			f.asked = true
			p.plan(id, p.planner.FunctionWithArgument)
		}
		if want = want && f.word != 0; want != f.argument {
			kind := records.Entry
			if want {
				kind = records.EntryArg
			}
			p.planner.SetWord(f.word, kind, id)
			f.argument = want
		}
		return f.reason != plan.Traceable
	})
	return ids, p.stubs.commit()
}

// plan gives an unpatched function new sites, if how finds any.
func (p *Patcher) plan(id uint32, how func(functab.Func, uint32) (plan.Patch, plan.Reason)) plan.Reason {
	patch, reason := how(p.Func(id), id)
	if f := &p.functions[id]; reason == plan.Traceable {
		f.from, p.sites = uint32(len(p.sites)), append(p.sites, patch.Sites...)
		f.to, f.word = uint32(len(p.sites)), patch.Word
	}
	return reason
}

// Set patches or unpatches prepared functions, whose ids are in rising order. Each
// function changes at one instant for all threads. After an error some may have changed.
//
// It calls pause between small pieces of work. A nil pause says that the program
// is waiting for it, and then it goes as fast as it can.
func (p *Patcher) Set(ids []uint32, on bool, pause func()) error {
	edits := make([]edit, 0, len(ids))
	for _, id := range ids {
		if f := p.functions[id]; p.Patched(id) != on {
			edits = append(edits, edit{p.sites[f.from:f.to], &p.frames.Patched[id]})
		}
	}
	return p.text.apply(edits, on, pause)
}
