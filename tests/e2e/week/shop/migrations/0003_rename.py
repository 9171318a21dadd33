from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_add")]
    operations = [
        migrations.RenameField("Coupon", "label", "title"),
        migrations.AlterField("Coupon", "code", models.CharField(max_length=40, unique=True)),
    ]
