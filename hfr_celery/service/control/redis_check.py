"""On every tick: whether Redis can still be trusted, and what people should know of it."""

from functools import partial

from hfr_celery.core.blocking.blocks import Block, BlockKind, Conditions
from hfr_celery.core.phrases import span
from hfr_celery.service.changes import update_blocks
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.control import doubts, recovery

_OFFSET_WORTH_TELLING = 60


def check(context: ServiceContext) -> None:
    store = context.store
    fitness = store.server.fitness()
    if update_blocks(context, partial(_block_if_unfit, refusal=fitness.refusal)):
        with context.entering("recovery") as alone:
            if alone:
                doubts.resolve(context)
    offset, known = store.clock.offset(), store.notices.problems()
    clock = (
        f"Redis's clock has been set. HFR has counted on, so the times that it shows are {span(abs(offset))} "
        f"{'ahead of' if offset > 0 else 'behind'} that clock. It makes up three minutes in every hour"
    )
    problems = {
        "redis settings": fitness.doubt,
        "redis loss": recovery.last_loss(store),
        "clock": clock if abs(offset) > _OFFSET_WORTH_TELLING else None,
    }
    for topic, text in problems.items():
        if text != known.get(topic):
            store.notices.set_problem(topic, text)


def _block_if_unfit(conditions: Conditions, refusal: str | None) -> bool:
    """Returns whether there is a doubt to be ended."""
    earlier = conditions.block_of(BlockKind.UNFIT_REDIS)
    if refusal:
        conditions.set_block(Block(BlockKind.UNFIT_REDIS, refusal, earlier.since if earlier else conditions.now))
    else:
        conditions.lift(earlier)
    return conditions.block_of(BlockKind.DOUBT) is not None
