/*
 * A stage may have passes of its own. Any other that can run in tiles is cut here: each pass makes
 * one strip of the output, which to the stage is just a tile.
 */
#include "daemon/plan/pass.h"

#include <math.h>

static struct rect rect_of(const struct view *view)
{
    return (struct rect){view->x0, view->y0, view->width, view->height};
}

/* Narrows a view to its overlap with `rect`, whose x is aligned. With none, it stays whole. */
static void narrow(struct view *view, struct rect rect)
{
    const int64_t left = max64(rect.x, view->x0), top = max64(rect.y, view->y0);
    const int64_t right = min64(rect.x + rect.width, view->x0 + view->width);
    const int64_t bottom = min64(rect.y + rect.height, view->y0 + view->height);
    if (left >= right || top >= bottom)
        return;
    view->data = view_row(view, 0, top - view->y0) + (left - view->x0) * view_pixel_bytes(view);
    view->x0 = left;
    view->y0 = top;
    view->width = right - left;
    view->height = bottom - top;
}

int64_t pass_select(const struct plan *plan, const struct placement *placement,
                    const struct node *node, int64_t pass, struct stage_io *io)
{
    const struct stage *stage = &node->stage;
    const double share = plan->backend->pass_work / placed_work(placement, node);
    if (share >= 1 || stage->passes > 1 || !stage_takes_tiles(stage)) {
        io->pass = pass;
        return stage->passes;
    }

    /* A strip is some whole rows of the stage's blocks or, if even one is too much, a piece. */
    const struct rect whole = rect_of(&io->out);
    const int64_t pixels = (int64_t)ceil(share * (double)(whole.width * whole.height));
    const int64_t side = max64(stage->block_side, 1);
    const int64_t width =
        min64(round_up(ceil_div(pixels, side), max64(side, TILE_ALIGNMENT)), whole.width);
    const int64_t across = ceil_div(whole.width, width);

    /* Strips of equal height leave no thin one at the end, which would use the device badly. */
    const int64_t down = ceil_div(whole.height, max64(pixels / whole.width / side, 1) * side);
    const int64_t height = round_up(ceil_div(whole.height, down), side);
    narrow(&io->out, (struct rect){whole.x + pass % across * width,
                                   whole.y + pass / across * height, width, height});
    for (int i = 0; i < node->source_count; i++)
        narrow(i ? &io->operands[i - 1] : &io->in,
               graph_footprint(&plan->graph, placement->bound, node, i, rect_of(&io->out)));
    return across * ceil_div(whole.height, height);
}
