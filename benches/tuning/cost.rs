//! Next week's cost against the number of labels.

use dryfire::tune::search::{Freedom, Objective, Search, Worth};
use dryfire::tune::{Goal, outlook, propose};

use crate::review::Review;
use crate::week::Week;

/// Each is drawn in rounds of a third, or of 100 if that is less.
const BUDGETS: [usize; 5] = [50, 100, 150, 300, 1000];

/// The thresholds with the lowest cost on a week whose every true label is known.
fn sweep(week: &Week, miss_cost: f64) -> Vec<f64> {
    let worth = |violation: bool| Worth { typical: violation.into(), actual: violation.into(), weight: 1.0 };
    let worths: Vec<_> = week.calls.iter().map(|call| worth(call.breaks.is_some())).collect();
    let mut search = Search::of(&week.dataset, &vec![Freedom::Free; week.dataset.policy.rules.len()], &worths);
    let objective = Objective::cost_only(miss_cost, 0.0);
    search.descend(&objective);
    search.into_thresholds(&objective, |_| None)
}

pub fn run(teams: &[[Week; 2]], seeds: u64, most: usize) {
    let goal = Goal::default();
    let total = |choose: &dyn Fn(&Week) -> Vec<f64>| -> f64 {
        teams.iter().map(|[first, next]| next.cost(&choose(first), goal.miss_cost)).sum()
    };
    let best = total(&|week| sweep(week, goal.miss_cost));
    println!("all labels, swept: {best}; defaults: {:.2}", total(&|week| week.dataset.policy.thresholds()) / best);
    println!("labels   mean  worst seed  forecast saving");
    for budget in BUDGETS.into_iter().filter(|&budget| budget <= most) {
        let (mut costs, mut forecast) = (vec![0.0; seeds as usize], 0.0);
        for (seed, (team, [first, next])) in itertools::iproduct!(0..seeds, (0..).zip(teams)) {
            let (mut review, size) = (Review::new(first, seed << 16 | team), budget.div_ceil(3).min(100));
            (0..budget).step_by(size).for_each(|done| review.round(size.min(budget - done)));
            costs[seed as usize] += next.cost(&propose(&review.evidence, &goal), goal.miss_cost) / best;
            forecast += outlook(&review.evidence, &goal).saving.unwrap_or(0.0) / (seeds as f64 * teams.len() as f64);
        }
        let (mean, worst) = (costs.iter().sum::<f64>() / seeds as f64, costs.iter().copied().fold(0.0, f64::max));
        println!("{budget:>6}  {mean:.3}  {worst:>10.3}  {forecast:>15.3}");
    }
}
