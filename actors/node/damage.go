package node

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

// A state that is damaged again and again lies on a disk that is failing, and another rebuild will not help.
const mostRebuilds, rebuildWindow = 3, 10 * time.Minute

// rebuilding calls serve, and calls it again whenever it ends because the store's state is damaged. Opening the store rebuilds the
// state. serve is given the damage that ended its last call.
func rebuilding(ctx context.Context, log *slog.Logger, serve func(damage error) error) error {
	var damage error
	for rebuilds, since := 0, time.Now(); ; rebuilds++ {
		damage = serve(damage)
		if !errors.Is(damage, cluster.ErrStateDamaged) {
			return damage
		}
		if time.Since(since) > rebuildWindow {
			rebuilds, since = 0, time.Now()
		}
		if rebuilds == mostRebuilds {
			return fault.New(fault.Failed, "%v, although it was rebuilt %d times; move the data to a sound disk", damage, rebuilds)
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // It was told to stop, and the next start rebuilds the state.
		}
		log.Error("stepping down, to rebuild the state from the log", "reason", damage)
	}
}

// adviseLocal adds the way back to an error that says that the local controller's store is damaged.
func adviseLocal(err error) error {
	if damage, found := errors.AsType[*cluster.Damage](err); found {
		return fault.New(fault.Failed, "%v. To recover all that can still be read, run: agentsctl cluster recover", damage)
	}
	return err
}

// adviseMember is adviseLocal for a member, which should rather take a copy from the others.
func adviseMember(err error, file identity.NodeFile) error {
	if damage, found := errors.AsType[*cluster.Damage](err); found {
		return fault.New(fault.Failed, "%v. If the other nodes are a quorum, move %s away and start this node again, which then copies their store. "+
			"If they are not, stop them and run `agentsctl cluster recover --config FILE` with the node.yaml of the node that has the most", damage, cluster.StoreDir(file))
	}
	return err
}

// checkRoom refuses a request that the store's disk has too little room for.
func checkRoom(replica *cluster.Node, access api.Access) error {
	if !access.Stores() || replica.Room() == cluster.Enough || access == api.Relieves && replica.MakeRoom() != cluster.None {
		return nil
	}
	return fault.Refusal("disk_full", "nothing was changed, because %v. Work that has begun goes on by itself once there is room", replica.ErrFull())
}
