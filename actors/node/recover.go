package node

import (
	"errors"
	"log/slog"
	"os"

	"github.com/gofrs/flock"

	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

// Recover rebuilds a quorum from a node that is not running, if agree returns nil.
func Recover(file identity.NodeFile, log *slog.Logger, agree func(api.Survivor) error) (api.Survivor, error) {
	if _, err := os.Stat(file.Data); err != nil {
		return api.Survivor{}, fault.New(fault.Refused, "there is no data to recover from (%v); check `data`, or choose another node", err)
	}
	lock, err := lockData(file)
	if err != nil {
		return api.Survivor{}, err
	}
	defer lock.Close()
	survivor, err := cluster.OpenSurvivor(file, log)
	if err != nil {
		return api.Survivor{}, err
	}
	return recoverFrom(survivor, agree)
}

// RecoverLocal replaces the local controller's damaged store with what can be read of it, if agree returns nil.
func RecoverLocal(home api.Home, log *slog.Logger, agree func(api.Survivor) error) (api.Survivor, error) {
	const otherwise = "; to recover a cluster, add --config with the survivor's node.yaml"
	if _, err := os.Stat(home.Path(storeDir)); err != nil {
		return api.Survivor{}, fault.New(fault.Invalid, "the local controller has no store%s", otherwise)
	}
	lock := flock.New(home.Path(api.ServingLock))
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return api.Survivor{}, errors.Join(err, fault.New(fault.Invalid, "the local controller is running, so its store needs no recovery%s", otherwise))
	}
	survivor, err := cluster.OpenLocalSurvivor(home.Path(storeDir), log)
	if err != nil {
		return api.Survivor{}, err
	}
	if survivor.Damage == nil {
		return api.Survivor{}, errors.Join(fault.New(fault.Invalid, "the local controller's store is not damaged%s", otherwise), survivor.Close())
	}
	return recoverFrom(survivor, agree)
}

func recoverFrom(survivor *cluster.Survivor, agree func(api.Survivor) error) (api.Survivor, error) {
	found := api.Survivor{Name: survivor.Name, Members: survivor.Members, LastIndex: survivor.LastIndex, LastWrite: survivor.LastWrite, Lost: survivor.Lost}
	if survivor.Damage != nil {
		found.Damage = survivor.Damage.Error()
	}
	err := agree(found)
	if err == nil {
		found.Kept, err = survivor.Recover()
	}
	return found, errors.Join(err, survivor.Close())
}
