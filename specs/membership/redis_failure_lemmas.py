"""Why Redis Cluster's failover is safe for any number of masters, replicas and elections."""

from checker import goal, lemma
from checker.specs.membership.redis_failure import AuthAck, Fail, Flag, Gossip, Master
from checker.specs.membership.redis_failure import RedisFailure, Replica, Watcher

# Failure detection


@lemma(uses=[])
def suspicions_are_timeouts(master: Master) -> bool:
    gossip = master.spec.in_flight(Gossip, sender=master.id)
    is_suspicious = master.flag is Flag.PFAIL or any(each.msg.is_failing for each in gossip)
    return master.has_timed_out or not is_suspicious


@lemma(uses=["suspicions_are_timeouts"])
def reports_are_timeouts(node: Watcher) -> bool:
    return all(master.has_timed_out for master in node.spec.masters if master.id in node.reports)


TIMEOUTS = ["suspicions_are_timeouts", "reports_are_timeouts"]


@lemma(uses=TIMEOUTS)
def announcements_need_majority(redis: RedisFailure) -> bool:
    return not redis.in_flight(Fail) or redis.most_timed_out()


@lemma(uses=["fail_needs_majority"])
def votes_need_majority(redis: RedisFailure) -> bool:
    return not redis.in_flight(AuthAck) or redis.most_timed_out()


goal(RedisFailure, "fail_needs_majority", uses=[*TIMEOUTS, "announcements_need_majority"])
goal(RedisFailure, "promotion_needs_majority", uses=["fail_needs_majority", "votes_need_majority"])

# Elections


def is_bound_to(master: Master, replica: Replica, epoch: int) -> bool:
    """Whether no rival of the replica can ever count the master's vote in this epoch."""
    acks = master.spec.in_flight(AuthAck, sender=master.id)
    rivals = [r for r in master.spec.replicas if r.id != replica.id and r.epoch == epoch]
    return (
        master.epoch >= epoch
        and all(each.to == replica.id for each in acks if each.msg.epoch == epoch)
        and not any(master.id in rival.votes for rival in rivals)
    )


@lemma(uses=["counted_votes_bind"])
def granted_votes_bind(redis: RedisFailure) -> bool:
    return all(
        is_bound_to(redis.masters[each.sender], redis.replicas[each.to], each.msg.epoch)
        for each in redis.in_flight(AuthAck)
    )


@lemma(uses=["granted_votes_bind"])
def counted_votes_bind(replica: Replica) -> bool:
    return all(
        is_bound_to(replica.spec.masters[id], replica, replica.epoch) for id in replica.votes
    )


@lemma(uses=[])
def epoch_0_has_no_winner(redis: RedisFailure) -> bool:
    """A winner therefore cannot start a promotion, which would change its epoch."""
    return (
        all(master.epoch >= 0 for master in redis.masters)
        and all(each.msg.epoch > 0 for each in redis.in_flight(AuthAck))
        and all(replica.epoch > 0 for replica in redis.replicas if replica.is_promoted)
    )


VOTES = ["granted_votes_bind", "counted_votes_bind", "epoch_0_has_no_winner"]


@lemma(uses=VOTES)
def winners_have_bound_a_majority(replica: Replica) -> bool:
    masters = replica.spec.masters
    return not replica.is_promoted or masters.is_majority(
        master.id for master in masters if is_bound_to(master, replica, replica.epoch)
    )


goal(RedisFailure, "one_winner_per_epoch", uses=[*VOTES, "winners_have_bound_a_majority"])
goal(RedisFailure, "no_exception", uses=[])
