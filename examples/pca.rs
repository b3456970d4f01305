//! Principal component analysis of a NumPy `.npy` file, drawn as an SVG.
//!
//! ```sh
//! cargo run --release --example pca -- samples.npy picture.svg
//! ```
//!
//! Each row of the file is a sample, and its other dimensions are features. With no file, it uses three generated
//! clusters in 40 dimensions. With no second name, the picture goes to the temporary folder.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use compat::testing::HostMatrix;
use compat::{Layout, MatrixBuf, Queue, linalg};
use npyz::{DType, NpyFile, Order, TypeChar};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The most samples, and the most components, that are drawn.
const DOTS: usize = 5000;
const BARS: usize = 20;

struct Components {
    /// Each component's share of the variance.
    shares: Vec<f32>,
    /// Each sample's coordinates along the first two.
    scores: Vec<[f32; 2]>,
}

fn analyse(queue: &Queue, samples: &HostMatrix<f64>) -> Result<Components> {
    let (m, n) = (samples.rows(), samples.cols());
    if m.min(n) < 2 {
        return Err(
            format!("it has {m} samples of {n} features, and needs at least two of each").into()
        );
    }
    if !samples.as_slice().iter().all(|it| it.is_finite()) {
        return Err("it holds NaN or infinity; drop or fill those samples first".into());
    }
    // Once they are centred and near 1, single precision is enough for a picture.
    let means: Vec<f64> = samples
        .as_slice()
        .chunks(m)
        .map(|feature| feature.iter().map(|it| it / m as f64).sum())
        .collect();
    let centred = HostMatrix::from_fn(m, n, |row, col| samples[(row, col)] - means[col]);
    let largest = centred.as_slice().iter().fold(0.0, |most, it| it.abs().max(most));
    if samples.as_slice().chunks(m).all(|feature| feature.iter().all(|it| *it == feature[0])) {
        return Err("all its samples are the same".into());
    }
    let a = MatrixBuf::from_slice(
        queue,
        m,
        n,
        Layout::ColumnMajor,
        centred.map(|it| (it / largest) as f32).as_slice(),
    )?;

    let svd = linalg::svd(queue, &a)?;
    let scores = linalg::matmul(queue, &a, svd.vh.block(..2, ..)?.t())?.to_host()?;
    let variances: Vec<_> = svd.s.to_vec()?.into_iter().map(|value| value * value).collect();
    let total: f32 = variances.iter().sum();
    Ok(Components {
        shares: variances.iter().map(|variance| variance / total).collect(),
        scores: (0..m).map(|row| [0, 1].map(|col| scores[(row, col)])).collect(),
    })
}

fn draw(Components { shares, scores }: &Components) -> String {
    let reach = scores.as_flattened().iter().fold(0.0, |most, it| it.abs().max(most));
    let dot = |[x, y]: &[f32; 2]| {
        format!(
            r#"<circle cx="{:.1}" cy="{:.1}" r="2"/>"#,
            250.0 + 210.0 * x / reach,
            260.0 - 210.0 * y / reach
        )
    };
    let bar = |(at, share): (usize, &f32)| {
        let height = 420.0 * share / shares[0];
        format!(
            r#"<rect x="{}" y="{:.1}" width="11" height="{height:.1}"/>"#,
            510 + 14 * at,
            470.0 - height
        )
    };
    let dots: String = scores.iter().step_by(scores.len().div_ceil(DOTS)).map(dot).collect();
    let bars: String = shares.iter().take(BARS).enumerate().map(bar).collect();
    let [first, second] = [0, 1].map(|at| 100.0 * shares[at]);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 500" font-family="sans-serif">
<rect width="800" height="500" fill="white"/>
<path d="M30 260H470M250 40V480" stroke="silver"/>
<g fill="navy" fill-opacity="0.5">{dots}</g>
<g fill="steelblue">{bars}</g>
<text x="30" y="25">Component 1 across ({first:.1}%), and 2 up ({second:.1}%)</text>
<text x="510" y="25">Each component's variance</text>
</svg>
"#
    )
}

fn read(path: &Path) -> Result<HostMatrix<f64>> {
    let bytes = std::fs::read(path)?;
    let file = NpyFile::new(&bytes[..])
        .map_err(|error| format!("not a .npy file as `numpy.save` writes it: {error}"))?;
    let (shape, order, dtype) = (file.shape().to_vec(), file.order(), file.dtype());
    let kind = match &dtype {
        DType::Plain(plain) if shape.len() >= 2 => (plain.type_char(), plain.size_field()),
        DType::Plain(_) => {
            return Err(
                format!("its shape is {shape:?}, and it needs a row for each sample").into()
            );
        }
        _ => return Err("it holds records; save a plain array of numbers".into()),
    };
    let values = match kind {
        (TypeChar::Float, 8) => widened(file, |it: f64| it),
        (TypeChar::Float, 4) => widened(file, |it: f32| it.into()),
        (TypeChar::Int, 8) => widened(file, |it: i64| it as f64),
        (TypeChar::Int, 4) => widened(file, |it: i32| it.into()),
        (TypeChar::Int, 2) => widened(file, |it: i16| it.into()),
        (TypeChar::Int, 1) => widened(file, |it: i8| it.into()),
        (TypeChar::Uint, 8) => widened(file, |it: u64| it as f64),
        (TypeChar::Uint, 4) => widened(file, |it: u32| it.into()),
        (TypeChar::Uint, 2) => widened(file, |it: u16| it.into()),
        (TypeChar::Uint, 1) => widened(file, |it: u8| it.into()),
        (TypeChar::Bool, 1) => widened(file, |it: bool| it.into()),
        _ => Err(format!(
            "its elements are {}; convert them with `astype` to float32",
            dtype.descr()
        )
        .into()),
    }?;
    let m = usize::try_from(shape[0])?;
    let n = values.len() / m.max(1);
    if n == 0
        || shape.iter().try_fold(1u64, |len, &side| len.checked_mul(side))
            != Some(values.len() as u64)
    {
        return Err(format!("its shape is {shape:?}, and it holds {} numbers", values.len()).into());
    }
    Ok(HostMatrix::from_fn(m, n, |row, col| {
        values[if order == Order::C { row * n + col } else { col * m + row }]
    }))
}

fn widened<T: npyz::Deserialize>(file: NpyFile<&[u8]>, widen: fn(T) -> f64) -> Result<Vec<f64>> {
    let values = file.into_vec().map_err(|error| format!("cannot read its elements: {error}"))?;
    Ok(values.into_iter().map(widen).collect())
}

fn generated(queue: &Queue) -> Result<Components> {
    let (centres, noise) =
        (HostMatrix::<f64>::random(3, 40, 1), HostMatrix::<f64>::random(900, 40, 2));
    let samples =
        HostMatrix::from_fn(900, 40, |row, col| centres[(row % 3, col)] + 0.6 * noise[(row, col)]);
    let components = analyse(queue, &samples)?;
    // Three centres lie in a plane, and the rest is noise.
    assert!(components.shares[1] > 10.0 * components.shares[2]);
    Ok(components)
}

fn run(arguments: &[PathBuf]) -> Result<()> {
    let queue = compat::get_default_queue()?;
    let components = match arguments {
        [] => generated(&queue)?,
        [path] | [path, _] => read(path)
            .and_then(|samples| analyse(&queue, &samples))
            .map_err(|error| format!("{}: {error}", path.display()))?,
        _ => return Err("usage: pca [SAMPLES.npy [PICTURE.svg]]".into()),
    };
    let picture = arguments.get(1).cloned().unwrap_or_else(|| std::env::temp_dir().join("pca.svg"));
    if !picture.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg")) {
        return Err(format!(
            "{} is to be the picture, so its name must end in .svg",
            picture.display()
        )
        .into());
    }
    std::fs::write(&picture, draw(&components))
        .map_err(|error| format!("cannot write {}: {error}", picture.display()))?;
    let shares: Vec<_> =
        components.shares.iter().take(5).map(|share| format!("{:.1}%", 100.0 * share)).collect();
    println!("the first components explain {} of the variance", shares.join(", "));
    println!("wrote {}, on {}", picture.display(), queue.device());
    Ok(())
}

fn main() -> ExitCode {
    match run(&std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
