import ij.ImagePlus;
import ij.gui.*;
import ij.io.*;
import ij.plugin.filter.ThresholdToSelection;
import ij.process.*;
import java.io.*;
import java.util.*;
import java.util.zip.*;

/** Has ImageJ draw ROIs, and read and save again the sets in a folder. Prints what it measures. */
public class Exchange {
    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[0]);
        for (String name : folder.list((parent, x) -> x.endsWith(".zip"))) {
            List<Roi> rois = new ArrayList<>();
            try (ZipInputStream zip = new ZipInputStream(new FileInputStream(new File(folder, name)))) {
                for (ZipEntry entry; (entry = zip.getNextEntry()) != null; )
                    rois.add(new RoiDecoder(zip.readAllBytes(), entry.getName()).getRoi());
            }
            rois.get(0).setName("renamed");
            save(rois, new File(folder, "again-" + name));
        }
        save(drawn(), new File(folder, "drawn.zip"));
    }

    static List<Roi> drawn() {
        float[] x = {30, 150, 120, 170, 40}, y = {20, 35, 80, 160, 140};
        PolygonRoi spline = new PolygonRoi(x.clone(), y.clone(), Roi.POLYGON);
        PolygonRoi curve = new PolygonRoi(x.clone(), y.clone(), Roi.POLYLINE);
        spline.fitSpline();
        curve.fitSpline();
        ByteProcessor noise = new ByteProcessor(200, 200);
        Random random = new Random(0);
        for (int pixel = 0; pixel < 900; pixel++)
            noise.set(50 + pixel % 30, 70 + pixel / 30, random.nextInt(256));
        noise.setThreshold(110, 255, ImageProcessor.NO_LUT_UPDATE);
        List<Roi> rois = Arrays.asList(
            new ThresholdToSelection().convert(noise),
            new Roi(10, 20, 30, 40),
            new Roi(10.25, 20.25, 60.0, 40.0),
            new Roi(10, 20, 80, 50, 40),
            new Roi(10, 20, 120, 30, 70),
            new OvalRoi(20, 30, 100, 61),
            new EllipseRoi(30, 40, 150, 120, 0.4),
            new RotatedRectRoi(30, 40, 150, 120, 30),
            spline,
            new PolygonRoi(new int[] {10, 90, 10, 90}, new int[] {10, 71, 71, 10}, 4, Roi.POLYGON),
            new ShapeRoi(new OvalRoi(20, 20, 120, 100)).not(new ShapeRoi(new Roi(50, 50, 30, 20))),
            new ShapeRoi(new java.awt.geom.Ellipse2D.Double(20, 30, 90, 70))
                .xor(new ShapeRoi(new java.awt.geom.Ellipse2D.Double(60, 50, 90, 70))),
            new ShapeRoi(new java.awt.geom.QuadCurve2D.Double(20, 20, 90, 190, 160, 30)),
            curve,
            new Line(10, 20, 70, 100));
        for (int n = 0; n < rois.size(); n++) {
            rois.get(n).setName("roi " + n);
            if (n % 2 == 0) rois.get(n).setPosition(1 + n / 2 % 2, 1 + n % 3, 1 + n % 4);
            else rois.get(n).setPosition(n + 1);
        }
        return rois;
    }

    static void save(List<Roi> rois, File file) throws IOException {
        ImagePlus stack = ij.IJ.createHyperStack("", 200, 200, 2, 3, 4, 8);
        try (ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(file))) {
            for (Roi roi : rois) {
                zip.putNextEntry(new ZipEntry(rois.indexOf(roi) + "-" + roi.getName().hashCode() + ".roi"));
                zip.write(RoiEncoder.saveAsByteArray(roi));
                int[] czt = {roi.getCPosition(), roi.getZPosition(), roi.getTPosition()};
                if (!roi.hasHyperStackPosition() && roi.getPosition() > 0)
                    czt = stack.convertIndexToPosition(roi.getPosition());
                ImageProcessor plane = new ByteProcessor(200, 200);
                plane.setRoi(roi);
                ImageStatistics found = ImageStatistics.getStatistics(plane, ij.measure.Measurements.CENTROID, null);
                System.out.println(String.join(",", file.getName(),
                    "" + (roi.isArea() ? found.pixelCount : roi.getLength()),
                    "" + found.yCentroid, "" + found.xCentroid,
                    "" + czt[0], "" + czt[1], "" + czt[2], "" + roi.getPosition()));
            }
        }
    }
}
