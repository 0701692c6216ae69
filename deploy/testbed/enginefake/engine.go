package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// run makes a container that is not a devcontainer.
func (s store) run(flags *flag.FlagSet, args []string) error {
	name, volume := flags.String("name", "", ""), flags.String("volume", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	return s.with(func(all *containers) error {
		if slices.ContainsFunc(*all, func(c *container) bool { return c.Name == *name }) {
			return fmt.Errorf("the container name %q is already in use", *name)
		}
		c, err := s.create(*name, flags.Arg(0))
		if source, destination, found := strings.Cut(*volume, ":"); found {
			c.Mounts = []mount{{"bind", source, destination}}
		}
		*all = append(*all, c)
		return err
	})
}

// ps prints only ids.
func (s store) ps(flags *flag.FlagSet, args []string) error {
	var filters values
	stoppedToo, quiet, whole := flags.Bool("all", false, ""), flags.Bool("quiet", false, ""), flags.Bool("no-trunc", false, "")
	flags.Var(&filters, "filter", "")
	alias(flags, "all", "a", "quiet", "q")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if !*quiet || slices.ContainsFunc(filters, func(filter string) bool { return !strings.HasPrefix(filter, "label=") }) {
		return errors.New("the fake's ps needs --quiet, and filters only by label")
	}
	return s.with(func(all *containers) error {
		for _, c := range slices.Backward(*all) {
			switch {
			case !c.State.Running && !*stoppedToo, slices.ContainsFunc(filters, c.lacks):
			case *whole:
				fmt.Println(c.ID)
			default:
				fmt.Println(c.ID[:12])
			}
		}
		return nil
	})
}

// listImages lists none, since the fake builds none.
func listImages(flags *flag.FlagSet, args []string) error {
	flags.Bool("all", false, "")
	flags.Bool("no-trunc", false, "")
	flags.String("format", "", "")
	return flags.Parse(args)
}

// listNothing is `volume ls` and `network ls`.
func listNothing(flags *flag.FlagSet, args []string) error {
	if len(args) == 0 || args[0] != "ls" {
		return fmt.Errorf("the fake's %s can only list", flags.Name())
	}
	flags.Bool("q", false, "")
	flags.String("filter", "", "")
	return flags.Parse(args[1:])
}

func (c *container) lacks(filter string) bool {
	key, wanted, exact := strings.Cut(strings.TrimPrefix(filter, "label="), "=")
	value, has := c.Config.Labels[key]
	return !has || exact && value != wanted
}

func (s store) inspect(flags *flag.FlagSet, args []string) error {
	flags.String("type", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	found := containers{}
	err := s.each(flags.Args(), func(_ *containers, c *container) error {
		found = append(found, c)
		return nil
	})
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(found))
}

// stop takes no time, as for a container whose first process ends at SIGTERM: the rest are then killed.
func (s store) stop(flags *flag.FlagSet, args []string) error {
	flags.Int("time", 0, "")
	alias(flags, "time", "t")
	if err := flags.Parse(args); err != nil {
		return err
	}
	return s.each(flags.Args(), func(_ *containers, c *container) error {
		c.stop()
		fmt.Println(c.ID)
		return nil
	})
}

func (s store) rm(flags *flag.FlagSet, args []string) error {
	force := flags.Bool("force", false, "")
	flags.Int("time", 0, "")
	flags.Bool("volumes", false, "")
	alias(flags, "force", "f", "volumes", "v")
	if err := flags.Parse(args); err != nil {
		return err
	}
	err := s.each(flags.Args(), func(all *containers, c *container) error {
		if c.State.Running && !*force {
			return exit{2, fmt.Sprintf("cannot remove container %s as it is running", c.ID)}
		}
		all.remove(c)
		fmt.Println(c.ID)
		return nil
	})
	if *force && errors.Is(err, errNoSuchContainer) {
		return nil
	}
	return err
}

// each goes on past a container that is missing.
func (s store) each(names []string, work func(*containers, *container) error) error {
	if len(names) == 0 {
		return errors.New("you must provide at least one name or id")
	}
	return s.with(func(all *containers) (failures error) {
		for _, name := range names {
			c, err := all.find(name)
			if err == nil {
				err = work(all, c)
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
}
