package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// dashes lets a flag be spelled with underscores, as llvm-xray's --instr_map is.
func dashes(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// respell lets any flag have one dash or two, as LLVM's tools do: -sort=max, --m prog.
func respell(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // never nil, or cobra would read os.Args
	cmd, _, _ := root.Find(args[:min(len(args), 1)])
	if cmd.DisableFlagParsing { // they are another program's
		return args
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		bare := strings.TrimPrefix(args[i][1:], "-")
		name, _, hasValue := strings.Cut(bare, "=")
		flag, prefix := cmd.Flags().Lookup(name), "--"
		if len(name) == 1 {
			flag, prefix = cmd.Flags().ShorthandLookup(name), "-"
		}
		if flag == nil {
			continue
		}
		if args[i] = prefix + bare; !hasValue && flag.NoOptDefVal == "" {
			i++ // its value may look like a flag
		}
	}
	return args
}

// A choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value *string
	words []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "word" }

func (c choice) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(c.words, word) {
		return fmt.Errorf("want %s", oneOf(c.words))
	}
	*c.value = word
	return nil
}

func oneOf(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// addChoice adds a flag that takes one of words, and completes them. Its default is *value.
func addChoice(cmd *cobra.Command, value *string, name, short, usage string, words ...string) {
	cmd.Flags().VarP(choice{value, words}, name, short, usage+": "+oneOf(words))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// addAlias gives a flag another name, which the help text leaves out.
func addAlias(cmd *cobra.Command, alias, name string) {
	flag := *cmd.Flags().Lookup(name)
	flag.Name, flag.Shorthand, flag.Hidden = alias, "", true
	cmd.Flags().AddFlag(&flag)
}

// needs checks that a command has one argument for each of names, and says which is missing.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing; usage: %s", names[len(args)], cmd.UseLine())
		}
		if len(args) > len(names) {
			return fmt.Errorf("%q is one argument too many; usage: %s", args[len(names)], cmd.UseLine())
		}
		return nil
	}
}
