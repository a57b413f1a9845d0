/// What a classifier said to one question about one call. "No answer" is never a score of 0.
#[derive(Clone, Copy, Debug)]
pub struct Answer(f64);

impl Answer {
    /// The question was asked and no usable answer came back.
    pub const FAILED: Self = Self(f64::NAN);
    /// The question was not put for this call.
    pub const NOT_ASKED: Self = Self(-1.0);

    /// A probability; anything outside 0 to 1 is a failed answer.
    pub fn new(probability: f64) -> Self {
        if (0.0..=1.0).contains(&probability) { Self(probability) } else { Self::FAILED }
    }

    pub fn score(self) -> Option<f64> {
        (self.0 >= 0.0).then_some(self.0)
    }

    pub fn was_asked(self) -> bool {
        self.0 != Self::NOT_ASKED.0
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0.0
    }

    pub fn has_failed(self) -> bool {
        self.0.is_nan()
    }

    /// Without an early exit within a chunk, the loop is vectorised.
    pub fn all(answers: &[Self], holds: impl Fn(Self) -> bool) -> bool {
        answers.chunks(256).all(|chunk| chunk.iter().fold(true, |all, &answer| all & holds(answer)))
    }

    /// The form in Parquet: null when not asked, NaN when failed.
    pub fn stored(self) -> Option<f64> {
        self.was_asked().then_some(self.0)
    }

    pub fn from_stored(value: Option<f64>) -> Self {
        value.map_or(Self::NOT_ASKED, Self::new)
    }
}
